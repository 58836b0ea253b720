#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <vector>

#include "daemon/front/sockets.hpp"
#include "daemon/launcher/settings.hpp"

namespace tandem::daemon {

/// The command line.
struct Options {
  /// With neither kind of listener, the daemon listens on its default socket.
  std::vector<std::filesystem::path> sockets;
  std::vector<TcpAddress> tls_addresses;
  std::optional<TcpAddress> metrics;
  std::optional<std::filesystem::path> state_folder;
  std::optional<std::filesystem::path> cache_folder;
  std::optional<std::filesystem::path> config_file;
  std::optional<std::chrono::seconds> exit_when_idle;
  /// Whether signals count only if the daemon's own user sent them.
  bool own_signals_only = false;
  bool confined = true;
  /// By default they are required of root, and optional for others.
  std::optional<CgroupUse> cgroups;
};

/// Serves until SIGTERM or SIGINT, or until it has been idle for long enough. Call it before any thread starts.
void run_daemon(const Options& options);

}  // namespace tandem::daemon
