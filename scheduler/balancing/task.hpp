// A node as load balancing sees it. All times are in nanoseconds.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/allocations.hpp"
#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"
#include "scheduler/pattern.hpp"

namespace tandem::scheduler {

struct Speeds;

template <typename Look>
void visit_devices(DeviceSet devices, Look look) {
  for (; devices != 0; devices &= devices - 1) {
    look(DeviceId(std::countr_zero(devices)));
  }
}

/// All that it points to stays valid until it ends.
struct Task {
  NodeId node = no_node;
  Footprint footprint = {};
  /// Those that the footprint lies in, in order of address.
  std::span<Allocation* const> allocations = {};
  /// Whole allocations whose content is dead afterwards.
  std::span<const Range> temporaries = {};
  /// Nothing for the node device. Kernels must run there; a copy or fill does if it can.
  std::optional<DeviceId> device = {};
  /// Devices that have turned it away.
  DeviceSet excluded = 0;
  /// Whether its stages can be described, so that it could run in tiles.
  bool divisible = false;

  /// Null for a copy or fill.
  Speeds* speeds = nullptr;
  std::size_t launches = 1;
  /// Of all its launches together.
  double work_items = 0;
  /// The devices that have code for all its launches.
  DeviceSet compiled = 0;
  /// Whether it keeps to some of its device's compute units, so that others may run beside it.
  bool on_sub_device = false;

  /// Which of `allocations` holds the byte.
  [[nodiscard]] std::size_t allocation_index(std::uint64_t address) const;
  [[nodiscard]] const Allocation& allocation_at(std::uint64_t address) const {
    return *allocations[allocation_index(address)];
  }
};

/// One launch, copy or fill, as a row of slabs.
struct TaskStage {
  std::uint64_t slabs = 1;
  /// It runs best when cut at multiples of this.
  std::uint64_t grain = 1;
  double work_items = 1;
  /// Roughly how long it takes beside the task's other stages, in any unit.
  double weight = 1;
  /// As in KernelFacts.
  bool communicates = false;
  /// All that it touches.
  std::vector<Sweep> sweeps = {};
};

/// For each of the task's allocations, the whole pages from the first to the last byte that a footprint has in it.
/// Empty for shared USM, which takes no room on a device.
std::vector<Range> pages_used(const Task& task, Footprint footprint);
/// The whole pages that hold a range.
Range whole_pages(Range range);
std::uint64_t total_size(std::span<const Range> ranges);

}  // namespace tandem::scheduler
