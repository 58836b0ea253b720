// The folder of a daemon that clients start for themselves: its socket, its log, and the lock by which they take turns.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/descriptor.hpp"

namespace tandem::client {

class DaemonFolder {
 public:
  static constexpr const char* turn_file = "start.lock";

  explicit DaemonFolder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path socket() const { return path_ / "tandemd.sock"; }

  /// Creates it with mode 0700 if it is missing. Anyone can create a folder in /tmp first, and could then pose as the
  /// daemon, so this throws unless it is the user's own.
  void claim() const;
  /// Claims it, and waits for the turn to start or stop its daemon, or to remove it.
  [[nodiscard]] support::Descriptor take_turn() const;
  /// Opens a file in it, which is created if need be.
  [[nodiscard]] support::Descriptor open_file(const char* name) const;

  /// Asking counts as a connection, and so puts off the daemon's exit.
  [[nodiscard]] bool listens() const;
  /// Starts a daemon with these further arguments and NAME=VALUE entries, and returns once it listens. The caller must
  /// have the turn. Throws with the end of the daemon's log if it does not start.
  void start(const std::vector<std::string>& arguments, const std::vector<std::string>& variables = {}) const;

 private:
  std::filesystem::path path_;
};

/// short_hash of this machine's name and this installation's place.
std::string hash_of_host_and_installation();

/// Creates a folder if it is missing. False if the user cannot write there.
bool make_writable(const std::filesystem::path& folder);

}  // namespace tandem::client
