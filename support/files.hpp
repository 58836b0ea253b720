#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "support/platform/platform.hpp"

namespace tandem::support {

/// A dangling link counts.
bool is_present(const std::filesystem::path& path);

/// Throws std::system_error naming the file.
std::string read_file(const std::filesystem::path& path);

/// A file's bytes, for as long as the object lives.
class MappedFile {
 public:
  /// Throws std::runtime_error naming the file.
  explicit MappedFile(const std::filesystem::path& file);

  [[nodiscard]] std::string_view bytes() const { return {reinterpret_cast<const char*>(pages_.get()), size_}; }

 private:
  Pages pages_;
  std::size_t size_ = 0;
};

/// Throws std::system_error with `action` as its start.
void write_all(int file, std::string_view bytes, const std::string& action);

/// Readers see the old content or the new, never a part. With `durable`, the new content also survives a power cut.
void replace_file(const std::filesystem::path& path, std::string_view content, mode_t mode, bool durable);

/// The folder that holds bin/, lib/, libexec/ and include/: two levels above the program or library that calls this.
std::filesystem::path installation_root();

}  // namespace tandem::support
