#include <windows.h>
// These need windows.h first.
#include <bcrypt.h>
#include <io.h>
#include <shellapi.h>

#include <atomic>
#include <memory>

#include "client/cpp/core/platform/platform.hpp"

namespace tandem::client::platform {
namespace {

using Handler = void (*)();

std::atomic<Handler> first_handler = nullptr;
std::atomic<Handler> last_handler = nullptr;

/// Null unless the library is loaded, and has it.
template <typename Function>
Function* find_function(const char* library, const char* name) {
  HMODULE module = GetModuleHandleA(library);
  return module != nullptr ? reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(GetProcAddress(module, name)))
                           : nullptr;
}

/// Once Windows has begun to unload libraries, it has killed the threads that a handler would wait for.
template <std::atomic<Handler>& handler>
int call_once_if_threads_live() {
  const Handler pending = handler.exchange(nullptr);
  if (pending != nullptr && find_function<BOOLEAN()>("ntdll.dll", "RtlDllShutdownInProgress")() == FALSE) {
    pending();
  }
  return 0;
}

/// A DLL's own atexit would be too late, so this goes to each C library whose exit the program may call.
void at_programs_exit(int (*handler)()) {
  for (const auto& [library, name] : {std::pair("msvcrt.dll", "_onexit"), std::pair("ucrtbase.dll", "_crt_atexit")}) {
    if (auto* const add = find_function<void(int (*)())>(library, name)) {
      add(handler);
    }
  }
}

/// Handlers run in reverse order, so the last is added as the library is loaded. That then stays, as do its threads.
[[gnu::constructor]] void prepare_for_exit() {
  HMODULE own = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&last_handler), &own);
  at_programs_exit(call_once_if_threads_live<last_handler>);
}

}  // namespace

std::string program_name() {
  std::wstring file(UNICODE_STRING_MAX_CHARS, L'\0');
  file.resize(GetModuleFileNameW(nullptr, file.data(), file.size()));
  return std::filesystem::path(file).stem().string();
}

std::vector<std::string> command_line(std::span<char*> /*given*/) {
  int count = 0;
  const std::unique_ptr<wchar_t*, decltype(&LocalFree)> wide(CommandLineToArgvW(GetCommandLineW(), &count), LocalFree);
  std::vector<std::string> words;
  for (const wchar_t* word : std::span(wide.get(), count)) {
    words.push_back(std::filesystem::path(word).string());
  }
  return words;
}

void fill_randomly(std::span<char> bytes) {
  if (BCryptGenRandom(nullptr, reinterpret_cast<UCHAR*>(bytes.data()), bytes.size(), BCRYPT_USE_SYSTEM_PREFERRED_RNG) <
      0) {
    throw std::system_error(std::make_error_code(std::errc::io_error), "cannot get random bytes");
  }
}

// Windows has no fork.
unsigned fork_depth() { return 0; }
void in_forked_children(Handler /*handler*/) {}

void at_exit(Handler first, Handler last) {
  first_handler = first;
  last_handler = last;
  at_programs_exit(call_once_if_threads_live<first_handler>);
}

std::optional<TerminalSize> terminal_of(std::FILE* stream) {
  auto* const console = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  DWORD mode = 0;
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleMode(console, &mode) == FALSE || GetConsoleScreenBufferInfo(console, &screen) == FALSE ||
      SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) == FALSE) {
    return std::nullopt;
  }
  const SMALL_RECT& window = screen.srWindow;
  return TerminalSize{.columns = static_cast<std::size_t>(window.Right - window.Left) + 1,
                      .rows = static_cast<std::size_t>(window.Bottom - window.Top) + 1};
}

// A console has no background.
bool may_redraw() { return true; }

}  // namespace tandem::client::platform
