// Where the daemon keeps its config, its state and its socket.
#pragma once

#include <filesystem>
#include <optional>

#include "daemon/launcher/account.hpp"
#include "support/descriptor.hpp"

namespace tandem::daemon {

/// For root, /etc/tandem/tandemd.toml if it exists. That file also tells clients to use root's default socket.
std::optional<std::filesystem::path> default_config_file();

/// /var/lib/tandem for root, else tandem/ in the user's XDG state folder.
std::filesystem::path default_state_folder();

/// /run/tandem/tandemd.sock for root, else in the user's XDG runtime folder, else in `state`. Creates its folder.
std::filesystem::path default_socket(const std::filesystem::path& state);

/// Creates the folder of a socket that was asked for, open to all, if it is missing. Returns the absolute path.
std::filesystem::path prepare_socket(const std::filesystem::path& socket);

/// A folder that this daemon alone uses, for as long as the object lives.
class StateFolder {
 public:
  /// Creates it with mode 0700 if it is missing. Throws if another daemon has it, or if every user may write to it.
  /// The cache lies in it, unless `cache` names a folder, which daemons of one user may share.
  explicit StateFolder(const std::filesystem::path& path, const std::optional<std::filesystem::path>& cache = {});

  /// For root, before it becomes `front`: lets that account read the daemon's files and add its own, but not replace
  /// the lock or the cache, which the launcher opens as root.
  void admit(const Account& front) const;
  /// After a change of user, who may not be let through the folders above: makes path() one that leads there.
  void keep_in_reach();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int lock() const { return lock_.get(); }
  [[nodiscard]] std::filesystem::path authority_file() const { return path_ / "authority.pem"; }
  [[nodiscard]] std::filesystem::path credentials_file() const { return path_ / "credentials"; }
  [[nodiscard]] std::filesystem::path usage_file() const { return path_ / "usage.json"; }
  [[nodiscard]] std::filesystem::path journal_file() const { return path_ / "journal.db"; }
  [[nodiscard]] const std::filesystem::path& cache_folder() const { return cache_; }

 private:
  void take_lock(const std::string& action);

  std::filesystem::path path_;
  std::filesystem::path cache_;
  support::Descriptor folder_;
  support::Descriptor lock_;
};

}  // namespace tandem::daemon
