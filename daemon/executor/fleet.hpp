#pragma once

#include <cstdint>
#include <deque>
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
#include "scheduler/placement.hpp"

namespace tandem::daemon {

/// The CPU comes first among the physical devices, and each device's memory has the device's number.
inline constexpr scheduler::DeviceId cpu_device{0};
inline scheduler::MemoryId memory_of(scheduler::DeviceId device) { return scheduler::MemoryId{number(device)}; }
inline scheduler::DeviceId owner_of(scheduler::MemoryId memory) { return scheduler::DeviceId{number(memory)}; }
inline std::uint64_t bit_of(scheduler::DeviceId device) { return std::uint64_t{1} << number(device); }

/// The job's physical devices, and the copies of its allocations in their memories. A device other than the CPU is
/// opened when it is first needed. Used inside the Monitor.
class Fleet {
 public:
  Fleet(const ExecutorSetup& setup, Compiler& compiler, Monitor& monitor);

  [[nodiscard]] std::size_t size() const { return members_.size(); }
  [[nodiscard]] std::vector<scheduler::DeviceModel> models() const;
  /// See DeviceOptions.
  [[nodiscard]] bool eager_plans() const { return eager_plans_; }
  Compiler& compiler() { return compiler_; }
  Pool& pool() { return pool_; }
  void set_processors(const Grant& grant);

  // Clients number the node device too, if there is one.
  [[nodiscard]] std::uint32_t client_indices() const { return listed_.size(); }
  [[nodiscard]] std::uint32_t client_index(scheduler::DeviceId device) const { return number(device) + first_member_; }
  /// Nothing stands for the node device.
  [[nodiscard]] std::optional<scheduler::DeviceId> from_client_index(std::uint32_t index) const;
  [[nodiscard]] const v1::Device& info(std::optional<scheduler::DeviceId> device) const;

  /// True if the device has been opened, or has failed to. Otherwise the node comes out of next_unblocked() by then.
  bool open(scheduler::DeviceId device, scheduler::NodeId node);
  std::optional<scheduler::NodeId> next_unblocked();
  /// Null until opened, and if that failed.
  Device* device(scheduler::DeviceId device);
  CpuDevice& cpu() { return cpu_; }
  [[nodiscard]] const std::string& why_not_open(scheduler::DeviceId device) const;

  /// Gives an allocation its place on an open device, unless it has one. Throws if it cannot.
  void mirror(scheduler::DeviceId device, const scheduler::Allocation& allocation);
  [[nodiscard]] DeviceAddress locate(scheduler::DeviceId device, const scheduler::Allocation& allocation,
                                     std::uint64_t address) const;
  void release_mirrors(const scheduler::Allocation& allocation);

 private:
  struct Member {
    std::unique_ptr<Device> device;
    std::optional<std::string> failure;
    /// The nodes that wait for it to open. The first of them asks for that.
    std::vector<scheduler::NodeId> waiting;
    /// By the allocation's address.
    std::unordered_map<std::uint64_t, DeviceAddress> mirrors;
  };

  void open_now(scheduler::DeviceId device);

  Compiler& compiler_;
  Monitor& monitor_;
  bool eager_plans_;
  std::vector<ProbedDevice> listed_;
  std::uint32_t first_member_;
  Pool pool_;
  CpuDevice cpu_;
  std::vector<Member> members_;
  std::deque<scheduler::NodeId> unblocked_;
  /// Started with the job, because a vendor's threads would inherit the pinning of a worker that started it.
  std::optional<WorkQueue> opener_;
};

}  // namespace tandem::daemon
