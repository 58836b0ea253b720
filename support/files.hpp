#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "support/mapping.hpp"

namespace tandem::support {

/// Throws std::system_error naming the file.
std::string read_file(const std::filesystem::path& path);

/// A file's bytes, for as long as the object lives.
class MappedFile {
 public:
  /// Throws std::runtime_error naming the file.
  explicit MappedFile(const std::filesystem::path& file);

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(mapping_.data()), mapping_.size()};
  }

 private:
  Mapping mapping_;
};

/// Throws std::system_error with `action` as its start.
void write_all(int file, std::string_view bytes, const std::string& action);

/// Readers see the old content or the new, never a part. With `durable`, the new content also survives a power cut.
void replace_file(const std::filesystem::path& path, std::string_view content, mode_t mode, bool durable);

/// The folder that holds bin/, lib/, libexec/ and include/: two levels above the program or library that calls this.
std::filesystem::path installation_root();

}  // namespace tandem::support
