// When one task would end, whole on a device or split over several. All times are in nanoseconds.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/balancing/division.hpp"
#include "scheduler/balancing/forecast.hpp"
#include "scheduler/coherence.hpp"

namespace tandem::scheduler {

/// How one device stands for the task that is being placed.
struct Prospect {
  bool usable = true;
  bool open = true;
  /// The memory that the task can count on.
  std::uint64_t room = UINT64_MAX;
  /// Until the device has done its other work, and how much of that the task would overtake if it ran whole.
  double wait = 0;
  double overtaken = 0;
  /// As in Permit.
  double longest_launch = 0;
};

struct Estimate {
  DeviceSet devices = 0;
  /// Empty for a single device.
  std::vector<Share> shares = {};
  /// How long it keeps its devices busy.
  double busy = 0;
  /// Until it ends: if its data were where it would leave it, and as things are. Neither counts `setup`.
  double steady = 0;
  double total = 0;
  /// Opening and compiling.
  double setup = 0;
  /// What it takes of the node: how long all devices together would need for as much work.
  double toll = 0;
};

/// Refers to its arguments, and serves while none of them changes. The task has speeds. If it is one of a `crowd`, the
/// others' transfers overlap with its running, so it needs no tiles for that.
class Estimator {
 public:
  Estimator(const Forecast& forecast, const Coherence& coherence, const Task& task, const Traffic& traffic,
            std::span<const Prospect> prospects, bool crowd)
      : forecast_(forecast),
        coherence_(coherence),
        task_(task),
        traffic_(traffic),
        prospects_(prospects),
        crowd_(crowd) {}

  [[nodiscard]] Estimate whole(DeviceId device) const;
  /// With `in_place`, the data is taken to lie as the shares need it.
  [[nodiscard]] Estimate split(std::vector<Share> shares, bool in_place) const;
  /// The shares with which those devices would end together. Devices that would hardly help get none.
  [[nodiscard]] std::vector<Share> balance(DeviceSet devices) const;
  [[nodiscard]] double setup(DeviceId device) const;
  /// Sets each share's time, and its tiles: enough to overlap transfers, to even out a wrong estimate and to give the
  /// device up in time, but few enough that each fills the device.
  void choose_tiles(std::span<Share> shares) const;

 private:
  /// A fraction of the task takes a device `start` plus the greater of `least` and the fraction times a pace.
  struct Pace {
    double start;
    double least;
    double resident;
    double streamed;
    /// The greatest fraction whose data fits.
    double fitting;

    [[nodiscard]] double time_for(double fraction) const;
    [[nodiscard]] double fraction_within(double time) const;
  };

  [[nodiscard]] Pace pace(DeviceId device) const;
  [[nodiscard]] Load load(DeviceId device, bool split, double fraction) const;
  [[nodiscard]] bool overlaps(const Load& load) const;
  [[nodiscard]] double fetch_time(DeviceId device, double from, double to, bool queued) const;

  const Forecast& forecast_;
  const Coherence& coherence_;
  const Task& task_;
  const Traffic& traffic_;
  std::span<const Prospect> prospects_;
  bool crowd_;
};

}  // namespace tandem::scheduler
