#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/devices/cpu/cpu_device.hpp"
#include "daemon/devices/cpu/pool.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/work_queue.hpp"
#include "daemon/worker/worker.pb.h"
#include "scheduler/allocations.hpp"
#include "scheduler/balancing/forecast.hpp"

namespace tandem::daemon {

using scheduler::cpu_device;

/// The job's physical devices. A device other than the CPU is opened when it is first needed. Used inside the Monitor.
class Fleet {
 public:
  Fleet(const ExecutorSetup& setup, Compiler& compiler, Monitor& monitor);

  [[nodiscard]] std::size_t size() const { return members_.size(); }
  [[nodiscard]] std::vector<scheduler::DeviceModel> models() const;
  /// See DeviceOptions.
  [[nodiscard]] bool eager_plans() const { return eager_plans_; }
  Compiler& compiler() { return compiler_; }
  Pool& pool() { return pool_; }
  [[nodiscard]] const Grant& first_grant() const { return first_grant_; }
  void set_processors(const Grant& grant);

  // Clients number the node device too, if there is one.
  [[nodiscard]] std::uint32_t client_indices() const { return listed_.size(); }
  [[nodiscard]] std::uint32_t client_index(scheduler::DeviceId device) const { return number(device) + first_member_; }
  /// Nothing stands for the node device.
  [[nodiscard]] std::optional<scheduler::DeviceId> from_client_index(std::uint32_t index) const;
  [[nodiscard]] const v1::Device& info(std::optional<scheduler::DeviceId> device) const;

  /// Called once for a device. `done` is called inside the Monitor, with the reason if it did not open.
  void open(scheduler::DeviceId device, std::function<void(std::optional<std::string> failure)> done);
  /// Null until opened, and if that failed.
  Device* device(scheduler::DeviceId device);
  CpuDevice& cpu() { return cpu_; }

  /// Where an open device reaches an allocation of shared USM. Throws std::runtime_error if it cannot.
  DeviceAddress view(scheduler::DeviceId device, const scheduler::Allocation& allocation);
  /// Before bytes of an allocation cross an open device's link. Mapping it spares later transfers a copy, but costs as
  /// much as several, so it is done once the allocation has crossed that often.
  void note_transfer(scheduler::DeviceId device, const scheduler::Allocation& allocation, std::uint64_t bytes);
  void release_views(const scheduler::Allocation& allocation);

 private:
  struct Member {
    std::unique_ptr<Device> device;
    /// By the allocation's address.
    std::unordered_map<std::uint64_t, DeviceAddress> views;
    std::unordered_map<std::uint64_t, std::uint64_t> transferred_bytes;
  };

  Compiler& compiler_;
  Monitor& monitor_;
  bool eager_plans_;
  Grant first_grant_;
  std::vector<ProbedDevice> listed_;
  std::uint32_t first_member_;
  Pool pool_;
  CpuDevice cpu_;
  std::vector<Member> members_;
  /// Started with the job, because a vendor's threads would inherit the pinning of a worker that started it.
  std::optional<WorkQueue> opener_;
};

}  // namespace tandem::daemon
