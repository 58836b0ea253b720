// The daemon that a user gets when no other is set up: one for each user and installation, started on demand.
//
// Its state, with the cache of compiled kernels and the detached jobs, lies under XDG_STATE_HOME and so outlives it.
// Its socket and log lie in a folder of mode 0700 in /tmp, which is named after that place and after nothing that
// belongs to a session, so every login finds the same daemon. In a Slurm step, the step's daemon takes its place.
#pragma once

#include <filesystem>

namespace tandem::client {

std::filesystem::path private_daemon_socket();

/// Returns once the daemon listens on `socket`, starting it if need be. Any number of processes may call this at once.
/// Throws with the end of the daemon's log if it does not start.
void ensure_private_daemon(const std::filesystem::path& socket);

}  // namespace tandem::client
