#pragma once

#include <filesystem>
#include <optional>

#include "client/cpp/core/environment.hpp"

namespace tandem::client {

/// The XDG base folder in `variable`, which must be absolute to count, or else its default under the home folder.
inline std::optional<std::filesystem::path> base_folder(const char* variable, const char* under_home) {
  if (const auto folder = environment_variable(variable); folder && folder->starts_with('/')) {
    return *folder;
  }
  if (const auto home = environment_variable("HOME")) {
    return std::filesystem::absolute(*home) / under_home;
  }
  return std::nullopt;
}

}  // namespace tandem::client
