#include "daemon/front/service_manager.hpp"

#include <systemd/sd-daemon.h>

#include <cinttypes>

#include "support/clock.hpp"

namespace tandem::daemon {

ServiceManager::ServiceManager() {
  if (std::uint64_t patience = 0; sd_watchdog_enabled(0, &patience) > 0) {
    interval_ = std::chrono::microseconds(patience / 3);
    due_ = Clock::now();
  }
}

void ServiceManager::ready() { sd_notify(0, "READY=1"); }

void ServiceManager::reloading() {
  sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, support::monotonic_nanoseconds() / 1000);
}

void ServiceManager::stopping() { sd_notify(0, "STOPPING=1"); }

Clock::time_point ServiceManager::keep_alive() {
  if (const auto now = Clock::now(); now >= due_) {
    sd_notify(0, "WATCHDOG=1");
    due_ = now + interval_;
  }
  return due_;
}

}  // namespace tandem::daemon
