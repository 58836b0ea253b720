#include "daemon/devices/gpu/contest.hpp"

#include <algorithm>

namespace tandem::daemon::gpu {
namespace {

constexpr unsigned most_trials = 8;
/// A code's first launch also pays for bringing it into the GPU, which matters unless launches are long.
constexpr unsigned least_trials = 2;
constexpr double long_nanoseconds = 5e6;
/// A code that is this much slower than the leader gets no more than the least trials.
constexpr double hopeless = 1.25;

}  // namespace

std::size_t Contest::join() {
  entries_.emplace_back();
  return entries_.size() - 1;
}

bool Contest::wants_trial(const Entry& entry) const {
  const double to_beat = entries_[leader_].least_time;
  const bool is_long = entry.ended > 0 && entry.least_time > long_nanoseconds;
  const bool is_close = entry.ended > 0 && entry.least_time < hopeless * to_beat;
  if (is_long) {
    return is_close && entry.started < least_trials;
  }
  return entry.started < (is_close ? most_trials : least_trials);
}

Contest::Turn Contest::next() {
  // The code with the fewest trials goes first, so that all meet like conditions.
  Entry* chosen = nullptr;
  for (Entry& entry : entries_) {
    if (entries_.size() > 1 && wants_trial(entry) && (chosen == nullptr || entry.started < chosen->started)) {
      chosen = &entry;
    }
  }
  if (chosen == nullptr) {
    return {leader_, false};
  }
  ++chosen->started;
  return {static_cast<std::size_t>(chosen - entries_.data()), true};
}

void Contest::record(std::size_t code, double nanoseconds) {
  Entry& entry = entries_.at(code);
  ++entry.ended;
  entry.least_time = std::min(entry.least_time, nanoseconds);
  if (entry.least_time < entries_[leader_].least_time) {
    leader_ = code;
  }
}

}  // namespace tandem::daemon::gpu
