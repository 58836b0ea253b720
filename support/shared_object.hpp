#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace tandem::support {

/// A shared object that stays loaded for as long as this lives. Throws std::runtime_error with the loader's reason.
class SharedObject {
 public:
  static SharedObject from_file(const std::filesystem::path& path);
  static SharedObject from_bytes(std::string_view binary);

  [[nodiscard]] void* symbol(const char* name) const;

 private:
  explicit SharedObject(void* handle);

  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace tandem::support
