#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "daemon/devices/device.hpp"
#include "daemon/worker/status_page.hpp"
#include "support/clock.hpp"

namespace tandem::daemon {

/// Keeps one device's part of the status page.
class RunningKernels {
 public:
  RunningKernels(StatusPage& page, std::size_t device) : page_(&page), status_(&page.devices.at(device)) {}

  /// For launches that a device is given together. The name stays valid until remove() is given the result.
  std::uint64_t add(std::string_view name, std::size_t launches) {
    launched_ += launches;
    running_.emplace_hint(running_.end(), launched_, Running{name, launches, support::monotonic_nanoseconds()});
    status_->kernels_launched.store(launched_, std::memory_order_relaxed);
    if (running_.size() == 1) {
      show_oldest();
      page_->ring_if_front_sleeps();
    }
    return launched_;
  }

  void remove(std::uint64_t ticket, const Outcome& outcome) {
    busy_nanoseconds_ += outcome.ended - outcome.started;
    status_->busy_nanoseconds.store(busy_nanoseconds_, std::memory_order_relaxed);
    const bool oldest = running_.begin()->first == ticket;
    running_.erase(ticket);
    if (running_.empty()) {
      status_->running_since.store(0, std::memory_order_relaxed);
    } else if (oldest) {
      show_oldest();
    }
  }

 private:
  struct Running {
    std::string_view name;
    std::uint64_t launches;
    std::uint64_t since;
  };

  void show_oldest() {
    const Running& oldest = running_.begin()->second;
    auto& shown = status_->running_kernel;
    shown[oldest.name.copy(shown.data(), shown.size() - 1)] = '\0';
    status_->running_launches.store(oldest.launches, std::memory_order_relaxed);
    status_->running_since.store(oldest.since, std::memory_order_release);
  }

  StatusPage* page_;
  StatusPage::Device* status_;
  std::uint64_t launched_ = 0;
  std::uint64_t busy_nanoseconds_ = 0;
  std::map<std::uint64_t, Running> running_;
};

}  // namespace tandem::daemon
