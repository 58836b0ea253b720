#include "scheduler/balancing/lineup.hpp"

#include <limits>

namespace tandem::scheduler {
namespace {

/// Beside this much work, the gap until the host starts the next task does not matter.
constexpr double enough_running_time = 1e6;
/// A task with more than these ahead of it is taken to overtake nothing, which bounds the cost of asking.
constexpr std::size_t most_counted = 64;

}  // namespace

void Lineup::add(Rank rank, double time) {
  waiting_.emplace(rank, time);
  waiting_time_ += time;
}

void Lineup::remove(Rank rank) {
  if (const auto removed = waiting_.extract(rank)) {
    waiting_time_ = waiting_.empty() ? 0 : waiting_time_ - removed.mapped();
  }
}

std::optional<PartId> Lineup::next() {
  if (ready_.empty() || running_time_ >= enough_running_time) {
    return std::nullopt;
  }
  const auto first = ready_.extract(ready_.begin());
  ++running_;
  running_time_ += waiting_.at(first.key());
  remove(first.key());
  return first.mapped();
}

void Lineup::stopped(double time) { running_time_ = --running_ == 0 ? 0 : running_time_ - time; }

double Lineup::greatest_urgency() const {
  const auto first = waiting_.lower_bound({std::numeric_limits<double>::max()});
  return first != waiting_.end() ? first->first.urgency : 0;
}

double Lineup::overtaken_by(double urgency) const {
  double behind = waiting_time_;
  std::size_t counted = 0;
  for (auto task = waiting_.begin(); task != waiting_.end() && task->first.urgency >= urgency; ++task) {
    if (++counted > most_counted) {
      return 0;
    }
    behind -= task->second;
  }
  return behind;
}

}  // namespace tandem::scheduler
