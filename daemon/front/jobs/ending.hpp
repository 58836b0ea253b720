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
  };
  static constexpr std::array<std::string_view, 11> cause_names = {
      "closed",       "client_gone",    "lease_expired",    "crashed",  "time_limit",   "shutdown",
      "memory_limit", "forbidden_call", "access_withdrawn", "kept_gpu", "device_failed"};

  Cause cause;
  /// For the client.
  std::string reason;
};

}  // namespace tandem::daemon
