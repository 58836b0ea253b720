#pragma once

#include "daemon/front/clock.hpp"

namespace tandem::daemon {

/// Tells systemd how the daemon is. Does nothing if something else started it.
class ServiceManager {
 public:
  ServiceManager();

  /// At the start, and again after each reload.
  static void ready();
  static void reloading();
  static void stopping();

  /// Reassures the watchdog if that is due, and returns when to call again.
  Clock::time_point keep_alive();

 private:
  std::chrono::microseconds interval_{0};
  Clock::time_point due_ = never;
};

}  // namespace tandem::daemon
