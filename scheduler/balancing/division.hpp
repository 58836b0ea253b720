// Cuts a task into tiles, each of which takes some slabs through several stages on one device.
//
// Where a stage needs what the one before made in neighbouring slabs, as a stencil does, each tile draws back from its
// borders, and a *seam* between two tiles makes up the rest once both have ended:
//
//     stage 2   ####........####........####
//     stage 1   ######....########....######      # tiles    . seams
//     stage 0   ########|##########|########
//
// So nothing is computed twice, and neighbours exchange halos once for all those stages. When the tiles would get too
// narrow, or a stage reads far from its own slabs, a new *phase* of tiles begins.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/balancing/task.hpp"

namespace tandem::scheduler {

/// One device's part in a task.
struct Share {
  DeviceId device{};
  double fraction = 1;
  std::size_t tiles = 1;
  /// How long it should keep the device busy.
  double time = 0;
};

DeviceSet devices_of(std::span<const Share> shares);

struct Tile {
  DeviceId device{};
  std::size_t first_stage = 0;
  /// For that stage and the next ones. Some may be empty.
  std::vector<Range> slabs = {};
  /// Its uses do not overlap.
  std::vector<Use> footprint = {};
  /// Those of the task's temporaries in which no other tile needs what this one writes.
  std::vector<Range> temporaries = {};
  /// As a fraction of the task's.
  double work = 0;
};

/// Why the slabs of a stage cannot run on several devices at once, for the kernel's author. Empty if they can.
std::string_view obstacle(const TaskStage& stage);

/// Keeps the stages' sweeps to the task's footprint, which knows better where accessors declare their ranges.
void confine(std::span<TaskStage> stages, const Task& task);

struct DivisionRules {
  /// In the order of their slabs. The fractions add up to 1.
  std::span<const Share> shares;
  /// Whether to cut even stages with an obstacle, whose tiles then take turns. Needs a single share.
  bool despite_obstacles = false;
  /// A phase ends before the bytes that all its tiles need would exceed this.
  std::uint64_t most_common_bytes = UINT64_MAX;
};

/// Tiles that give the result of running the stages one by one, provided that two tiles whose footprints conflict run
/// in this order.
std::vector<Tile> divide(const Task& task, std::span<const TaskStage> stages, const DivisionRules& rules);

}  // namespace tandem::scheduler
