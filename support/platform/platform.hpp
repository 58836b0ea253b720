// What code that also runs on Windows needs of the system. linux.cpp and windows.cpp implement it. Text is UTF-8.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace tandem::support {

/// The variable's value, which may be empty.
std::optional<std::string> environment_entry(const char* name);

/// The file of the program or library that calls this.
std::filesystem::path own_binary();

/// How many processors the calling thread may run on.
int usable_processors();
/// The one that it runs on now.
std::uint32_t current_processor();

/// Sleeps while `word` holds `value`, until woken or for at most `time`. It may return early. Only on Linux can the
/// waker be another process.
void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t value, std::chrono::nanoseconds time);
void wake_all(std::atomic<std::uint32_t>& word);

/// Mapped addresses, which go with their last owner.
using Pages = std::shared_ptr<std::byte>;

/// Zeros, mapped twice in a row. `bytes` is a multiple of 64 KiB. Throws std::system_error.
Pages looped_memory(std::size_t bytes);
/// The start of a file, read-only. Throws std::system_error.
Pages map_file(int file, std::size_t bytes);
/// A hint, for whole pages.
void prefer_huge_pages(void* address, std::size_t bytes);

struct Opening {
  /// To write, a file is created if it is missing, and is not emptied.
  enum class For : std::uint8_t { reading, writing, both } purpose = For::reading;
  /// Whether a FIFO is waited for.
  bool waits = true;
  bool follows_link = true;
};

// These return what POSIX's calls would: a negative number, with errno set, if they fail.

/// The descriptor passes bytes unchanged, is not inherited, and does not keep the file from being renamed.
int open_file(const std::filesystem::path& path, const Opening& opening);
/// Creates a file, and puts its name in place of the XXXXXX that ends `name`. On Windows, the folder decides who may
/// read it, and not `mode`.
int create_unique_file(std::string& name, mode_t mode);
int resize_file(int file, std::uint64_t bytes);
int flush_file(int file);
/// Replaces any file at `to`. With `durable`, the change survives a power cut.
int rename_file(const std::filesystem::path& from, const std::filesystem::path& to, bool durable);

/// Takes a lock that lasts until the file is closed. False only if another holds it.
bool try_to_lock(int file);

}  // namespace tandem::support
