#include <fcntl.h>
#include <fmt/core.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "support/platform/platform.hpp"

namespace tandem::support {
namespace {

namespace fs = std::filesystem;

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

/// In UTF-16 units, for a path or a variable.
constexpr DWORD longest_text = 32768;

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

/// Turns the outcome of a Windows call into that of a POSIX call.
int as_posix(BOOL succeeded) {
  if (succeeded != FALSE) {
    return 0;
  }
  const std::error_condition cause = last_error().default_error_condition();
  errno = cause.category() == std::generic_category() ? cause.value() : EIO;
  return -1;
}

HANDLE handle_of(int file) { return reinterpret_cast<HANDLE>(_get_osfhandle(file)); }

int open_as_descriptor(const fs::path& path, DWORD access, DWORD creation, DWORD flags) {
  HANDLE file = CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            creation, flags, nullptr);
  return file == INVALID_HANDLE_VALUE
             ? as_posix(FALSE)
             : _open_osfhandle(reinterpret_cast<std::intptr_t>(file), _O_BINARY | _O_NOINHERIT);
}

Handle make_section(HANDLE file, DWORD protection, std::uint64_t bytes) {
  Handle section(CreateFileMappingW(file, nullptr, protection, bytes >> 32, static_cast<DWORD>(bytes), nullptr),
                 CloseHandle);
  if (!section) {
    throw std::system_error(last_error(), "cannot map memory");
  }
  return section;
}

/// Null if it fails.
Pages view_of(const Handle& section, DWORD access, void* address) {
  void* view = MapViewOfFileEx(section.get(), access, 0, 0, 0, address);
  return view != nullptr ? Pages(static_cast<std::byte*>(view), UnmapViewOfFile) : nullptr;
}

}  // namespace

std::optional<std::string> environment_entry(const char* name) {
  const std::wstring wide_name = fs::path(name).native();
  std::wstring value(GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
  if (value.empty()) {
    return std::nullopt;
  }
  value.resize(GetEnvironmentVariableW(wide_name.c_str(), value.data(), value.size()));
  return fs::path(value).string();
}

fs::path own_binary() {
  static const wchar_t anchor = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, &anchor,
                     &module);
  std::wstring name(longest_text, L'\0');
  name.resize(GetModuleFileNameW(module, name.data(), longest_text));
  return name;
}

int usable_processors() { return static_cast<int>(std::thread::hardware_concurrency()); }

std::uint32_t current_processor() { return GetCurrentProcessorNumber(); }

void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t value, std::chrono::nanoseconds time) {
  WaitOnAddress(&word, &value, sizeof value, std::chrono::ceil<std::chrono::milliseconds>(time).count());
}

void wake_all(std::atomic<std::uint32_t>& word) { WakeByAddressAll(&word); }

Pages looped_memory(std::size_t bytes) {
  const Handle section = make_section(INVALID_HANDLE_VALUE, PAGE_READWRITE, bytes);
  // A view cannot replace a reservation, so another thread may take the addresses in between.
  for (int attempts = 0; attempts < 100; ++attempts) {
    auto* const place = static_cast<std::byte*>(VirtualAlloc(nullptr, 2 * bytes, MEM_RESERVE, PAGE_NOACCESS));
    if (place == nullptr) {
      break;
    }
    VirtualFree(place, 0, MEM_RELEASE);
    const std::array views{view_of(section, FILE_MAP_WRITE, place), view_of(section, FILE_MAP_WRITE, place + bytes)};
    if (views[0] && views[1]) {
      return {std::make_shared<decltype(views)>(views), place};
    }
  }
  throw std::system_error(last_error(), "cannot map memory");
}

Pages map_file(int file, std::size_t bytes) {
  const Handle section = make_section(handle_of(file), PAGE_READONLY, bytes);
  Pages view = view_of(section, FILE_MAP_READ, nullptr);
  if (!view) {
    throw std::system_error(last_error(), "cannot map memory");
  }
  return view;
}

// Windows gives large pages only to a privileged process, and only when memory is allocated.
void prefer_huge_pages(void* /*address*/, std::size_t /*bytes*/) {}

int open_file(const fs::path& path, const Opening& opening) {
  constexpr std::array<DWORD, 3> purposes{GENERIC_READ, GENERIC_WRITE, GENERIC_READ | GENERIC_WRITE};
  return open_as_descriptor(path, purposes.at(static_cast<std::size_t>(opening.purpose)),
                            opening.purpose == Opening::For::reading ? OPEN_EXISTING : OPEN_ALWAYS,
                            opening.follows_link ? 0 : FILE_FLAG_OPEN_REPARSE_POINT);
}

int create_unique_file(std::string& name, mode_t /*mode*/) {
  constexpr std::size_t digits = 6;
  for (std::random_device random;;) {
    name.replace(name.size() - digits, digits, fmt::format("{:06x}", random() >> 8));
    if (const int file = open_as_descriptor(name, GENERIC_WRITE, CREATE_NEW, 0); file >= 0 || errno != EEXIST) {
      return file;
    }
  }
}

int resize_file(int file, std::uint64_t bytes) {
  FILE_END_OF_FILE_INFO end{.EndOfFile = {.QuadPart = static_cast<LONGLONG>(bytes)}};
  return as_posix(SetFileInformationByHandle(handle_of(file), FileEndOfFileInfo, &end, sizeof end));
}

int flush_file(int file) { return as_posix(FlushFileBuffers(handle_of(file))); }

int rename_file(const fs::path& from, const fs::path& to, bool durable) {
  return as_posix(
      MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | (durable ? MOVEFILE_WRITE_THROUGH : 0)));
}

bool try_to_lock(int file) {
  // Nobody else could read locked bytes, so this one lies far beyond the end.
  return LockFile(handle_of(file), 0, MAXLONG, 1, 0) != FALSE || GetLastError() != ERROR_LOCK_VIOLATION;
}

}  // namespace tandem::support
