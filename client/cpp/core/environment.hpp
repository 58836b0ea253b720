#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

namespace tandem::client {

/// An empty variable counts as unset.
inline std::optional<std::string> environment_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

inline bool checks_accesses() { return environment_variable("TANDEM_CHECK").value_or("0") != "0"; }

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
