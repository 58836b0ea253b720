#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace tandem::daemon::gpu {

/// Picks the fastest of several codes for one launch, by timing each on a few real launches. Code 0 is there from the
/// start, and others join as they are compiled. Between trials the fastest so far runs.
class Contest {
 public:
  struct Turn {
    std::size_t code;
    /// Whether `record` should hear how long it took.
    bool is_trial;
  };

  /// Returns the new code's number.
  std::size_t join();
  Turn next();
  void record(std::size_t code, double nanoseconds);
  [[nodiscard]] std::size_t leader() const { return leader_; }

 private:
  struct Entry {
    unsigned started = 0;
    unsigned ended = 0;
    /// Whatever disturbs a launch only slows it.
    double least_time = std::numeric_limits<double>::infinity();
  };

  [[nodiscard]] bool wants_trial(const Entry& entry) const;

  std::vector<Entry> entries_{1};
  std::size_t leader_ = 0;
};

}  // namespace tandem::daemon::gpu
