// What is known of how fast kernels run. All times are in nanoseconds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "scheduler/ids.hpp"

namespace tandem::scheduler {

/// What holds for a kernel at any size.
struct KernelCosts {
  /// For one work-item, as the compiler counted them.
  double instructions = 1;
  /// The same for the same code in every job. 0 until it is needed.
  std::uint64_t identity = 0;
  /// The devices that have, or soon will have, its code.
  DeviceSet compiled = 0;
};

/// For one kernel or chain at about one size.
struct Speeds {
  /// Times for one work-item.
  struct OnDevice {
    double guess = 1;
    /// As measured with the task to itself, and beside other devices that may take cores or bandwidth. 0 if never.
    double alone = 0;
    double beside_others = 0;

    [[nodiscard]] bool measured() const { return alone > 0 || beside_others > 0; }
  };

  std::vector<OnDevice> devices;
  /// Measured over guessed time, on the device measured last. It corrects the guess for the others.
  double correction = 1;
  /// How much longer a split takes than its devices' times explain: halos, hand-overs and imbalance.
  double split_overhead = 0;

  /// Found when it is first divided: how much of its work cannot be split and why, and how much of its data every tile
  /// needs. Both are fractions.
  double unsplit_work = 0;
  std::string_view obstacle = {};
  double common_data = 0;

  /// The devices that it ran on last, and those that could not begin it.
  DeviceSet last_devices = 0;
  DeviceSet refused_by = 0;
  /// How long it has run since another placement was tried, and how many times the cost of a trial that must be. The
  /// first comes soon, since a first run is slowed by fresh pages and unspecialised code.
  double time_since_trial = 0;
  double patience = 8;

  [[nodiscard]] bool mostly_unsplit() const { return unsplit_work >= 0.5; }
  [[nodiscard]] double time_per_item(DeviceId device, bool split) const;
  void learn(DeviceId device, bool split, double time_per_item);
};

}  // namespace tandem::scheduler
