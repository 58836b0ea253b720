#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "scheduler/balancing/division.hpp"
#include "scheduler/balancing/forecast.hpp"
#include "scheduler/dependencies.hpp"

namespace tandem::scheduler {

/// Hands out one task's tiles, which are known by their positions. Each device gets its own in order, a few at a time:
/// enough that one arrives and one leaves while another runs. A device that runs out takes over the last tiles of one
/// that is behind, if it would end them sooner. All times are in nanoseconds.
class Dealer {
 public:
  /// How long a tile's data would take to reach a device.
  using FetchTime = std::function<double(const Tile&, DeviceId)>;
  /// What a device has run, as a fraction of the task, and how long it was busy with that.
  struct Tally {
    DeviceId device;
    double work;
    double time;
  };

  Dealer(std::vector<Tile> tiles, std::span<const Share> shares, double now);

  [[nodiscard]] const Tile& tile(std::size_t index) const { return tiles_[index]; }
  /// A tile that should now be brought to its device.
  std::optional<std::size_t> next(double now, const FetchTime& fetch_time);

  void running(std::size_t index) { ++lane_of(index).running; }
  void stopped(std::size_t index) { --lane_of(index).running; }
  void succeeded(std::size_t index, double started, double ended);
  /// Its results are where later tiles can have them.
  void ended(std::size_t index);
  /// For a tile that its device could not take: the CPU gets it, and that device takes over no others.
  void pass_to_cpu(std::size_t index);

  [[nodiscard]] std::vector<Tally> tallies() const;

 private:
  struct Lane {
    std::set<std::size_t> ready;
    std::size_t dealt = 0;
    std::size_t running = 0;
    bool takes_over = false;
    /// For all of the task, as planned.
    double planned_time = 0;
    /// Fractions of the task: tiles that are ready, that are dealt and have not run, and that have run.
    double ready_work = 0;
    double dealt_work = 0;
    double done_work = 0;
    BusyTime busy;
  };

  Lane& lane_of(std::size_t index) { return lanes_[number(tiles_[index].device)]; }
  void make_ready(std::size_t index);
  std::size_t deal(Lane& from, std::size_t index, DeviceId to);
  [[nodiscard]] double pace(const Lane& lane) const;
  [[nodiscard]] double time_left(const Lane& lane, double now) const;

  std::vector<Tile> tiles_;
  /// By device.
  std::vector<Lane> lanes_;
  /// A tile is the node after its position.
  Dependencies order_;
  double began_;
};

}  // namespace tandem::scheduler
