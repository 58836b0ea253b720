// The daemon that a user gets when no other is set up: one for each user and installation, started on demand.
//
// Its socket and log lie in a folder of mode 0700 under XDG_RUNTIME_DIR, or else /tmp. Its state, and with it the cache
// of compiled kernels, lies under XDG_STATE_HOME and so outlives it.
#pragma once

#include <filesystem>

namespace tandem::client {

std::filesystem::path private_daemon_socket();

/// Returns once the daemon listens on `socket`, starting it if need be. Any number of processes may call this at once.
/// Throws with the end of the daemon's log if it does not start.
void ensure_private_daemon(const std::filesystem::path& socket);

}  // namespace tandem::client
