#include "scheduler/balancing/plan.hpp"

#include <algorithm>
#include <cmath>

namespace tandem::scheduler {
namespace {

/// A device streams through about this many windows at once, which together take at most half its memory.
constexpr std::uint64_t windows_at_once = 4;
/// Large enough to hide a link's latency, and small enough that filling the pipeline takes little time.
constexpr std::uint64_t usual_window_bytes = 32 << 20;
constexpr double most_tiles = 1 << 16;

std::vector<Range> whole_allocations(const Task& task) {
  std::vector<Range> pages;
  for (const Allocation* allocation : task.allocations) {
    pages.push_back(allocation->kind == AllocationKind::shared_usm ? Range{} : whole_pages(allocation->range));
  }
  return pages;
}

/// The bytes that the middle `fraction` of all stages' slabs spans, or the middle slab at least.
double bytes_of_fraction(const Task& task, std::span<const TaskStage> stages, double fraction) {
  std::vector<Use> uses;
  for (const TaskStage& stage : stages) {
    const auto count =
        std::clamp<std::uint64_t>(std::llround(fraction * static_cast<double>(stage.slabs)), 1, stage.slabs);
    const std::uint64_t first = (stage.slabs - count) / 2;
    for (const Sweep& sweep : stage.sweeps) {
      const bool shared = task.allocation_at(sweep.hull.begin).kind == AllocationKind::shared_usm;
      uses.push_back({.range = sweep.of(first, first + count), .in_place = shared});
    }
  }
  return static_cast<double>(total_size(pages_used(task, uses)));
}

std::size_t tiles_to_stream(const Task& task, std::span<const TaskStage> stages, double fraction, std::uint64_t room) {
  const double common = bytes_of_fraction(task, stages, 0);
  double moving = bytes_of_fraction(task, stages, fraction) - common;
  for (const TaskStage& stage : stages) {
    moving = std::max(moving, bytes_of_fraction(task, {&stage, 1}, fraction) - bytes_of_fraction(task, {&stage, 1}, 0));
  }
  const double left = std::max(static_cast<double>(room) - common, static_cast<double>(room) / 4);
  // Deep halos want large tiles, so a long chain takes all the room that it may.
  const auto usual = static_cast<double>(usual_window_bytes * stages.size());
  const double window = std::min(left / (2 * windows_at_once), usual);
  return static_cast<std::size_t>(std::clamp(std::ceil(moving / std::max(window, 1.0)), 1.0, most_tiles));
}

/// What one device's tiles use of each allocation: all together, and the most that any one does.
struct Usage {
  std::vector<Range> pages;
  std::vector<std::uint64_t> most_bytes;

  Usage(const Task& task, std::span<const Tile> tiles, DeviceId device)
      : pages(task.allocations.size()), most_bytes(task.allocations.size()) {
    for (const Tile& tile : tiles) {
      const std::vector<Range> used = tile.device == device ? pages_used(task, tile.footprint) : std::vector<Range>();
      for (std::size_t index = 0; index < used.size(); ++index) {
        pages[index] = pages[index].joined_with(used[index]);
        most_bytes[index] = std::max(most_bytes[index], used[index].size());
      }
    }
  }
};

/// With some margin, so that the mirrors still serve once the shares have shifted.
std::vector<Range> kept_if_fitting(const Task& task, const Usage& usage, bool split, std::uint64_t room) {
  std::vector<Range> kept = whole_allocations(task);
  if (total_size(kept) <= (split ? room / 4 : room)) {
    return kept;
  }
  for (std::size_t index = 0; index < kept.size(); ++index) {
    const Range used = usage.pages[index];
    const std::uint64_t margin = std::min(used.size() / 16, used.begin);
    kept[index] = used.empty() ? used : whole_pages({used.begin - margin, used.end + margin}).clipped_to(kept[index]);
  }
  return total_size(kept) <= room ? kept : usage.pages;
}

/// What most tiles need is mirrored. So is the start of the rest, in memory that would otherwise stay free: every later
/// pass then finds that much in place, and nothing is evicted only to be evicted again.
std::vector<Range> kept_if_streaming(const Task& task, const Usage& usage, const Residency& residency,
                                     std::uint64_t room) {
  std::vector<Range> kept(usage.pages.size());
  std::vector<std::size_t> passing;
  std::uint64_t taken = residency.used();
  std::uint64_t passing_bytes = 0;
  for (std::size_t index = 0; index < kept.size(); ++index) {
    const Range mirrored = residency.mirrored(task.allocations[index]->range.begin);
    if (2 * usage.most_bytes[index] >= usage.pages[index].size()) {
      kept[index] = usage.pages[index];
      taken += mirrored.contains(kept[index]) ? 0 : kept[index].size();
      continue;
    }
    // Windows have a margin, and the next is filled as the last is freed.
    taken += (windows_at_once + 1) * usage.most_bytes[index];
    if (mirrored.empty()) {
      passing.push_back(index);
      passing_bytes += usage.pages[index].size();
    }
  }
  const double fraction = static_cast<double>(room - std::min(room, taken)) / static_cast<double>(passing_bytes + 1);
  for (const std::size_t index : passing) {
    const Range used = usage.pages[index];
    const auto bytes = static_cast<std::uint64_t>(std::min(fraction, 1.0) * static_cast<double>(used.size()));
    if (bytes > usage.most_bytes[index]) {
      kept[index] = {used.begin, whole_pages({used.begin + bytes, used.begin + bytes}).begin};
    }
  }
  return kept;
}

std::vector<Residency::Need> needs(const Task& task, std::span<const Range> pages, std::span<const Range> kept) {
  std::vector<Residency::Need> needs;
  needs.reserve(pages.size());
  for (std::size_t index = 0; index < pages.size(); ++index) {
    needs.push_back({task.allocations[index]->range.begin, pages[index], kept.empty() ? Range{} : kept[index]});
  }
  return needs;
}

}  // namespace

Plan plan_tiles(const Task& task, std::span<const TaskStage> stages, std::vector<Share> shares,
                const Logistics& logistics) {
  Plan plan;
  DivisionRules rules{.shares = shares};
  for (Share& share : shares) {
    if (share.device == cpu_device) {
      continue;
    }
    const std::uint64_t room = logistics.room(share.device);
    if (bytes_of_fraction(task, stages, share.fraction) > static_cast<double>(room)) {
      plan.streamed = true;
      share.tiles = std::max(share.tiles, tiles_to_stream(task, stages, share.fraction, room));
      rules.most_common_bytes = std::min(rules.most_common_bytes, room / 2);
    }
  }
  const Share& first = shares.front();
  const double longest_launch = logistics.permit(first.device).longest_launch;
  rules.despite_obstacles =
      shares.size() == 1 && (plan.streamed || (longest_launch > 0 && first.time > longest_launch));
  plan.tiles = divide(task, stages, rules);

  plan.kept.resize(number(shares.back().device) + 1);
  for (const Share& share : shares) {
    if (share.device != cpu_device) {
      const Usage usage(task, plan.tiles, share.device);
      const std::uint64_t room = logistics.room(share.device);
      plan.kept[number(share.device)] = total_size(usage.pages) <= room
                                            ? kept_if_fitting(task, usage, shares.size() > 1, room)
                                            : kept_if_streaming(task, usage, logistics.residency(share.device), room);
    }
  }
  return plan;
}

std::vector<Residency::Need> needs_of_whole(const Task& task, std::uint64_t room) {
  const std::vector<Range> pages = pages_used(task, task.footprint);
  const std::vector<Range> whole = whole_allocations(task);
  return needs(task, pages, total_size(whole) <= room ? whole : pages);
}

std::vector<Residency::Need> needs_of_tile(const Task& task, const Tile& tile, std::span<const Range> kept) {
  return needs(task, pages_used(task, tile.footprint), kept);
}

}  // namespace tandem::scheduler
