#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "support/descriptor.hpp"
#include "support/mapping.hpp"
#include "support/platform/platform.hpp"

namespace tandem::support {

using namespace std::chrono_literals;

std::optional<std::string> environment_entry(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::filesystem::path own_binary() {
  static const char anchor = 0;
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(&anchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool in_program = *object->l_name == '\0';
  return std::filesystem::canonical(in_program ? "/proc/self/exe" : object->l_name);
}

int usable_processors() {
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof usable, &usable);
  return CPU_COUNT(&usable);
}

std::uint32_t current_processor() { return sched_getcpu(); }

void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t value, std::chrono::nanoseconds time) {
  const timespec timeout{.tv_sec = time / 1s, .tv_nsec = (time % 1s).count()};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &timeout);
}

void wake_all(std::atomic<std::uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX); }

Pages looped_memory(std::size_t bytes) {
  return Mapping::looped(sealed_memory("tandem-ring", bytes).get(), 0, bytes).into_pages();
}

Pages map_file(int file, std::size_t bytes) {
  return Mapping(nullptr, bytes, PROT_READ, MAP_PRIVATE, file).into_pages();
}

void prefer_huge_pages(void* address, std::size_t bytes) { madvise(address, bytes, MADV_HUGEPAGE); }

int open_file(const std::filesystem::path& path, const Opening& opening) {
  constexpr std::array purposes{O_RDONLY, O_WRONLY | O_CREAT, O_RDWR | O_CREAT};
  const int flags = purposes.at(static_cast<std::size_t>(opening.purpose)) | (opening.waits ? 0 : O_NONBLOCK) |
                    (opening.follows_link ? 0 : O_NOFOLLOW);
  return open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666);
}

int create_unique_file(std::string& name, mode_t mode) {
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file && fchmod(file.get(), mode) != 0) {
    unlink(name.c_str());
    return -1;
  }
  return file.release();
}

int resize_file(int file, std::uint64_t bytes) { return ftruncate(file, static_cast<off_t>(bytes)); }

int flush_file(int file) { return fsync(file); }

int rename_file(const std::filesystem::path& from, const std::filesystem::path& to, bool durable) {
  if (const int result = rename(from.c_str(), to.c_str()); result < 0 || !durable) {
    return result;
  }
  const Descriptor folder(open_file(std::filesystem::absolute(to).parent_path(), {}));
  return folder ? fsync(folder.get()) : -1;
}

bool try_to_lock(int file) { return flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

}  // namespace tandem::support
