#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace tandem::daemon {

/// Counts durations by their size, for the metrics.
struct Histogram {
  /// The bounds are in seconds, rise, and outlive this object.
  explicit Histogram(std::span<const double> upper_bounds) : bounds(upper_bounds), counts(bounds.size() + 1) {}

  void observe(double seconds) {
    ++counts[std::ranges::lower_bound(bounds, seconds) - bounds.begin()];
    sum += seconds;
  }

  std::span<const double> bounds;
  /// One for each bound, and one for the rest.
  std::vector<std::uint64_t> counts;
  double sum = 0;
};

}  // namespace tandem::daemon
