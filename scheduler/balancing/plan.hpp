// Fits a task's shares into their devices' memories.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/balancing/division.hpp"
#include "scheduler/balancing/logistics.hpp"

namespace tandem::scheduler {

struct Plan {
  std::vector<Tile> tiles;
  /// By device, and then for each of the task's allocations: the pages to mirror there. The rest goes through windows.
  std::vector<std::vector<Range>> kept;
  /// Whether some share is more than its device holds.
  bool streamed = false;
};

/// Divides a task, with more tiles than a share asks for if its data must pass through its device. A tile may still be
/// too large, if a single slab is.
Plan plan_tiles(const Task& task, std::span<const TaskStage> stages, std::vector<Share> shares,
                const Logistics& logistics);

/// For a task that runs in one piece. It mirrors whole allocations if they fit in `room`.
std::vector<Residency::Need> needs_of_whole(const Task& task, std::uint64_t room);
std::vector<Residency::Need> needs_of_tile(const Task& task, const Tile& tile, std::span<const Range> kept);

}  // namespace tandem::scheduler
