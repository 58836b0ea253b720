// How long work would take on each device, and how long it would wait. All times are in nanoseconds.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/balancing/speeds.hpp"
#include "scheduler/balancing/task.hpp"
#include "scheduler/coherence.hpp"

namespace tandem::scheduler {

/// First guesses about a device.
struct DeviceModel {
  std::uint64_t memory_bytes = UINT64_MAX;
  double instructions_per_nanosecond = 1;
  /// A launch with fewer work-items than this takes no less time.
  double work_items_at_once = 1;
  double launch_time = 0;
  double open_time = 0;
  double compile_time = 0;
  /// Between the device's memory and the host's, in each direction.
  double link_bytes_per_nanosecond = 1;
  double link_latency = 0;
};

/// What a job may do with a device at the moment.
struct Permit {
  bool in_service = true;
  /// Whether it may start kernels, and if not, about how long it would wait.
  bool held = true;
  double wait = 0;
  /// Unless 0: about how much work the device may have at once.
  double longest_launch = 0;
  /// What it may keep in the device's memory, and the most that it could get by asking.
  std::uint64_t memory_bytes = UINT64_MAX;
  std::uint64_t most_memory_bytes = UINT64_MAX;
};

/// A task's bytes, by what they mean for a link.
struct Traffic {
  double all = 0;
  double read = 0;
  double written = 0;
  double in_place = 0;
  /// As Habits expects them.
  double fresh = 0;
  double awaited = 0;
};

/// The time that a task takes of a device and of each direction of its link.
struct Load {
  double run = 0;
  double up = 0;
  double down = 0;

  [[nodiscard]] double in_turn() const { return run + up + down; }
  [[nodiscard]] double in_tiles() const;
  /// How many tiles that takes.
  [[nodiscard]] double overlapping_tiles() const;
};

/// Adds up the time during which at least one of several operations was under way, given in the order of their ends.
struct BusyTime {
  double total = 0;
  double until = 0;

  void add(double started, double ended);
};

class Forecast {
 public:
  explicit Forecast(const std::vector<DeviceModel>& models);

  [[nodiscard]] std::size_t size() const { return devices_.size(); }
  [[nodiscard]] const DeviceModel& model(DeviceId device) const { return devices_[number(device)].model; }
  /// For kernels with that many instructions for each work-item, which have not run yet.
  [[nodiscard]] Speeds guess(double instructions) const;

  /// For a whole task whose data is where the same task would leave it, or passes through the device if `streamed`.
  [[nodiscard]] Load load(DeviceId device, const Task& task, const Traffic& traffic, bool split, bool streamed) const;
  /// The least that any part of the task takes.
  [[nodiscard]] double least_run_time(DeviceId device, const Task& task, bool split) const;
  [[nodiscard]] double link_time(DeviceId device, bool to_device, double bytes) const;
  /// Until bytes have arrived on a device, counting the transfers ahead of them if `queued`.
  [[nodiscard]] double fetch_time(DeviceId device, std::span<const Coherence::Missing> missing, bool queued) const;
  /// The device's part in the speed of all together, over the kernels that have run lately.
  [[nodiscard]] double power(DeviceId device) const { return devices_[number(device)].power; }
  /// The work that the device has been given and has yet to do.
  [[nodiscard]] double backlog(DeviceId device, double now) const;

  void enqueue(DeviceId device, double time, double now);
  void dequeue(DeviceId device, double time, double now);
  void transfer_started(DeviceId device, bool to_device, std::uint64_t bytes);
  /// With equal times if it failed.
  void transfer_ended(DeviceId device, bool to_device, std::uint64_t bytes, double started, double ended);
  /// The device took `time` for that fraction of the task.
  void learn(DeviceId device, const Task& task, bool split, double fraction, double time);

 private:
  struct Link {
    double queued_bytes = 0;
    /// Of the latest transfers. The first guess counts as one of them.
    double bytes = 0;
    BusyTime busy;
  };
  struct Device {
    DeviceModel model;
    double power = 0;
    double backlog = 0;
    double last_progress = 0;
    /// From the device, and to it.
    std::array<Link, 2> links = {};
  };

  [[nodiscard]] const Link& link(DeviceId device, bool to_device) const;

  std::vector<Device> devices_;
  double kernels_seen_ = 0;
};

}  // namespace tandem::scheduler
