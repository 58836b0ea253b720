#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/executor/fleet.hpp"
#include "daemon/worker/status_page.hpp"
#include "scheduler/balancing/logistics.hpp"

namespace tandem::daemon {

/// The job's side of sharing GPUs: it reads grants, keeps device memory within them, and answers on the status page.
class Leases {
 public:
  Leases(Fleet& fleet, StatusPage& status);

  /// Takes the device's entry from a grant.
  scheduler::Permit read(const Grant& grant, scheduler::DeviceId device);
  /// Empty unless the front has taken the device out of service.
  [[nodiscard]] const std::string& why_out_of_service(scheduler::DeviceId device) const;
  void publish(scheduler::DeviceId device, const scheduler::Tenancy& tenancy);
  void count_fault(scheduler::DeviceId device);
  void count_transfer(const scheduler::Move& move);

  /// As DeviceMemory's, for an open device.
  DeviceAddress allocate(scheduler::DeviceId device, std::uint64_t bytes);
  void release(scheduler::DeviceId device, DeviceAddress address, std::uint64_t bytes);

 private:
  struct Lease {
    /// Nothing if the device may be used freely.
    std::optional<GpuGrant> grant;
    std::uint64_t allocated_bytes = 0;
    /// The sizes of released blocks that the device may have kept for reuse, and their sum.
    std::multiset<std::uint64_t> spare;
    std::uint64_t spare_bytes = 0;
  };

  StatusPage::Device& shown(scheduler::DeviceId device) { return status_.devices.at(fleet_.client_index(device)); }
  void trim_for(scheduler::DeviceId device, std::uint64_t bytes);

  Fleet& fleet_;
  StatusPage& status_;
  std::vector<Lease> leases_;
};

}  // namespace tandem::daemon
