#include "scheduler/balancing/task.hpp"

#include <algorithm>

namespace tandem::scheduler {

std::size_t Task::allocation_index(std::uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(allocations, address, {}, [](const Allocation* each) { return each->range.begin; });
  return after - allocations.begin() - 1;
}

std::vector<Range> pages_used(const Task& task, Footprint footprint) {
  std::vector<Range> pages(task.allocations.size());
  for (const Use& use : footprint) {
    if (!use.in_place && !use.range.empty()) {
      Range& range = pages[task.allocation_index(use.range.begin)];
      range = range.joined_with(whole_pages(use.range));
    }
  }
  return pages;
}

Range whole_pages(Range range) {
  constexpr std::uint64_t page = 4096;
  return {range.begin / page * page, (std::max(range.end, range.begin + 1) + page - 1) / page * page};
}

std::uint64_t total_size(std::span<const Range> ranges) {
  std::uint64_t bytes = 0;
  for (const Range range : ranges) {
    bytes += range.size();
  }
  return bytes;
}

}  // namespace tandem::scheduler
