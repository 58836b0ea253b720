// Which server a client talks to.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tandem/v1/node.pb.h"

namespace tandem::client {

/// Reached through `profile` if there is one, else through `socket`.
struct Server {
  std::filesystem::path socket = {};
  std::optional<v1::Profile> profile = {};
  /// Whether it is the user's own daemon, which is started when needed.
  bool on_demand = false;
  /// Why it was chosen, for messages.
  std::string reason = {};

  /// unix:PATH or HOST:PORT.
  [[nodiscard]] std::string address() const;
  /// The address and the reason.
  [[nodiscard]] std::string description() const;
};

/// The first of these that is set or present, whether or not it answers: TANDEM_SERVER, TANDEM_PROFILE, the daemon
/// of the Slurm step, the stored login, the system daemon, a private daemon. Throws Error if the choice is malformed.
Server choose_server();

/// Where `tandem login` keeps its profile. Nothing for a user with no home.
std::optional<std::filesystem::path> stored_login_file();

}  // namespace tandem::client
