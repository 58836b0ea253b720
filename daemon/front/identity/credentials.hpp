#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace tandem::daemon {

/// Remote users' credentials. Thread-safe.
///
/// The file's first line is "tandem-credentials 1". Each further line holds a user's name and the SHA-256 of one
/// credential; those are 256 random bits, so a plain hash cannot be reversed by guessing.
class Credentials {
 public:
  /// Reads the file if it exists. Throws, naming the line, if it is damaged or of another version.
  explicit Credentials(std::filesystem::path file);

  /// Returns a new credential, once it is safely on disk. Throws Refusal if the name is not allowed.
  std::string add(const std::string& user);
  [[nodiscard]] std::optional<std::string> user_of(std::string_view credential) const;

 private:
  const std::filesystem::path file_;
  /// Held throughout `add`, so that look-ups need not wait for the disk.
  std::mutex adding_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> users_by_hash_;
};

}  // namespace tandem::daemon
