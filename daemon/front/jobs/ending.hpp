#pragma once

#include <array>
#include <string>
#include <string_view>

namespace tandem::daemon {

struct Ending {
  enum Cause {
    closed,
    client_gone,
    lease_expired,
    crashed,
    time_limit,
    shutdown,
    memory_limit,
    forbidden_call,
    access_withdrawn,
    kept_gpu,
    device_failed,
    /// From outside the daemon.
    killed,
    /// A node of a detached job failed.
    failed,
  };
  static constexpr std::array<std::string_view, 13> cause_names = {
      "closed",         "client_gone",      "lease_expired", "crashed",       "time_limit", "shutdown", "memory_limit",
      "forbidden_call", "access_withdrawn", "kept_gpu",      "device_failed", "killed",     "failed"};

  Cause cause;
  /// For the client.
  std::string reason;
};

}  // namespace tandem::daemon
