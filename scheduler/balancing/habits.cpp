#include "scheduler/balancing/habits.hpp"

#include <utility>

#include "scheduler/interval_map.hpp"

namespace tandem::scheduler {
namespace {

/// Smaller ranges cross a link in no more than its latency.
constexpr std::uint64_t fewest_bytes = 64 << 10;
constexpr std::size_t most_habits = 1 << 16;

bool matters(const Use& use) { return !use.in_place && use.range.size() >= fewest_bytes; }

std::uint64_t key(const Task& task, const Use& use) { return task.allocation_at(use.range.begin).range.begin; }

}  // namespace

template <typename Look>
void Habits::visit(const Task& task, Look look) const {
  for (const Use& use : task.footprint) {
    if (const auto found = matters(use) ? habits_.find(key(task, use)) : habits_.end(); found != habits_.end()) {
      look(use, found->second);
    }
  }
}

template <typename Change>
void Habits::update(const Task& task, Change change) {
  if (habits_.size() > most_habits) {
    habits_.clear();
  }
  for (const Use& use : task.footprint) {
    if (matters(use)) {
      change(use, habits_[key(task, use)]);
    }
  }
}

void Habits::note_host_task(const Task& task) {
  update(task, [](const Use& use, Habit& habit) {
    if (use.needs_content() && habit.writes > 0) {
      habit.writes_between_reads = std::exchange(habit.writes, 0);
      habit.fetched = use.range;
    } else if (use.needs_content()) {
      habit.fetched = habit.fetched.joined_with(use.range);
    }
    if (use.writes()) {
      habit.fresh = habit.fresh.joined_with(use.range);
    }
  });
}

void Habits::note_kernel(const Task& task) {
  update(task, [&](const Use& use, Habit& habit) {
    habit.fresh = {};
    if (use.writes() && std::exchange(habit.last_writer, task.node) != task.node) {
      ++habit.writes;
    }
  });
}

std::uint64_t Habits::fresh_bytes(const Task& task) const {
  IntervalMap<bool> fresh;
  visit(task, [&](const Use& use, const Habit& habit) {
    fresh.assign(use.needs_content() ? use.range.clipped_to(habit.fresh) : Range{}, true);
  });
  std::uint64_t bytes = 0;
  fresh.visit({0, UINT64_MAX}, [&](Range range, bool) { bytes += range.size(); });
  return bytes;
}

std::vector<Range> Habits::awaited_results(const Task& task) const {
  IntervalMap<bool> awaited;
  visit(task, [&](const Use& use, const Habit& habit) {
    if (use.writes() && habit.writes + 1 == habit.writes_between_reads) {
      awaited.assign(use.range.clipped_to(habit.fetched), true);
    }
  });
  std::vector<Range> ranges;
  awaited.visit({0, UINT64_MAX}, [&](Range range, bool) { ranges.push_back(range); });
  return ranges;
}

}  // namespace tandem::scheduler
