#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/error.hpp"

namespace tandem::support {

/// A new folder with mode 0700, removed with all it holds.
class TemporaryFolder {
 public:
  /// Its name starts with `prefix`. Throws std::system_error.
  explicit TemporaryFolder(const std::string& prefix) {
    std::string name = std::filesystem::temp_directory_path() / (prefix + "-XXXXXX");
    check_errno(mkdtemp(name.data()) == nullptr ? -1 : 0, "cannot create " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tandem::support
