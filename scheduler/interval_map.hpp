#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>

#include "scheduler/footprint.hpp"

namespace tandem::scheduler {

/// A value for every 64-bit position, `Value{}` at first. It stores one entry for each run of equal values other than
/// that, and a call costs a search plus the entries in its range.
template <typename Value>
class IntervalMap {
 public:
  /// Calls `look(Range, const Value&)` for each stored run, clipped to `range`, in order.
  template <typename Look>
  void visit(Range range, Look look) const {
    if (range.empty()) {
      return;
    }
    for (auto run = runs_.upper_bound(range.begin); run != runs_.end() && run->second.begin < range.end; ++run) {
      look(Range{std::max(range.begin, run->second.begin), std::min(range.end, run->first)}, run->second.value);
    }
  }

  /// Calls `change(Value&)` for each run in `range`, stored or not.
  template <typename Change>
  void update(Range range, Change change) {
    if (range.empty()) {
      return;
    }
    auto run = runs_.upper_bound(range.begin);
    if (run != runs_.end() && run->second.begin < range.begin) {
      split(run, range.begin);
    }
    for (std::uint64_t position = range.begin; position < range.end;) {
      if (run == runs_.end() || run->second.begin > position) {
        const std::uint64_t gap_end = run == runs_.end() ? range.end : std::min(range.end, run->second.begin);
        run = runs_.emplace_hint(run, gap_end, Run{position, Value{}});
      } else if (run->first > range.end) {
        run = split(run, range.end);
      }
      position = run->first;
      change(run->second.value);
      run = tidy(run);
    }
    if (run != runs_.end()) {
      tidy(run);
    }
  }

  /// Calls `change(Value&)` for every stored run.
  template <typename Change>
  void update_stored(Change change) {
    for (auto run = runs_.begin(); run != runs_.end(); run = tidy(run)) {
      change(run->second.value);
    }
  }

  void assign(Range range, const Value& value) {
    update(range, [&](Value& stored) { stored = value; });
  }

  [[nodiscard]] Value at(std::uint64_t position) const {
    const auto run = runs_.upper_bound(position);
    return run != runs_.end() && run->second.begin <= position ? run->second.value : Value{};
  }

  /// These two need a stored run.
  [[nodiscard]] Range last_run() const { return {runs_.rbegin()->second.begin, runs_.rbegin()->first}; }
  void erase_first_run() { runs_.erase(runs_.begin()); }

  [[nodiscard]] std::size_t runs() const { return runs_.size(); }
  [[nodiscard]] bool empty() const { return runs_.empty(); }

 private:
  struct Run {
    std::uint64_t begin;
    Value value;
  };
  /// By the end of the run, so that one search finds the first run that a range can touch.
  using Runs = std::map<std::uint64_t, Run>;
  using Iterator = typename Runs::iterator;

  /// Returns the part before `position`; `run` becomes the rest.
  Iterator split(Iterator run, std::uint64_t position) {
    const auto before = runs_.emplace_hint(run, position, run->second);
    run->second.begin = position;
    return before;
  }

  /// Drops the run if it says nothing, or else joins an equal predecessor to it. Returns the next run.
  Iterator tidy(Iterator run) {
    if (run->second.value == Value{}) {
      return runs_.erase(run);
    }
    if (run != runs_.begin()) {
      const auto before = std::prev(run);
      if (before->first == run->second.begin && before->second.value == run->second.value) {
        run->second.begin = before->second.begin;
        runs_.erase(before);
      }
    }
    return std::next(run);
  }

  Runs runs_;
};

}  // namespace tandem::scheduler
