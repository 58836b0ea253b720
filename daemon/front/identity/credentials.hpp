#pragma once

#include <ctime>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::daemon {

struct Credential {
  [[nodiscard]] std::string id() const { return hash.substr(0, 12); }
  /// When it stops or stopped working; 0 for never.
  [[nodiscard]] std::time_t end() const { return revoked != 0 ? revoked : expires; }
  [[nodiscard]] bool is_valid(std::time_t now) const { return revoked == 0 && (expires == 0 || now < expires); }

  std::string user;
  /// The SHA-256 of the secret. That has 256 random bits, so a plain hash cannot be reversed by guessing.
  std::string hash = {};
  std::string group = {};
  // 0 for unknown or never.
  std::time_t created = 0;
  std::time_t expires = 0;
  std::time_t revoked = 0;
};

/// By hash.
using CredentialTable = std::map<std::string, Credential>;

/// The first line is "tandem-credentials 2", and each further one has a Credential's fields in order. Version 1 had
/// only the first two. Throws, naming the line, if the text is damaged or of a later version.
CredentialTable parse_credentials(std::string_view text, const std::string& file_name);

/// Remote users' credentials. Each change is on disk before it takes effect. Thread-safe.
class Credentials {
 public:
  /// Reads the file if it exists.
  explicit Credentials(std::filesystem::path file);

  struct Issued {
    Credential credential;
    std::string secret;
  };
  /// Takes each one's user, group and expiry. All of a user's credentials move to the group, unless that is empty.
  /// Throws Refusal, and adds none, if any will not do.
  std::vector<Issued> add(std::span<const Credential> wanted);
  /// Returns those that were valid until now.
  std::vector<Credential> revoke(const std::function<bool(const Credential&)>& chosen);

  [[nodiscard]] std::optional<Credential> find(const std::string& hash) const;
  /// By user and age.
  [[nodiscard]] std::vector<Credential> list() const;

 private:
  void store(CredentialTable table);

  const std::filesystem::path file_;
  /// Held throughout a change, so that look-ups need not wait for the disk.
  std::mutex changing_;
  mutable std::mutex mutex_;
  CredentialTable table_;
};

}  // namespace tandem::daemon
