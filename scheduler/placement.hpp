// Where a whole kernel runs. All times are in nanoseconds.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/coherence.hpp"
#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"

namespace tandem::scheduler {

/// First guesses about a device.
struct DeviceModel {
  MemoryId memory = host_memory;
  double instructions_per_nanosecond = 1;
  /// A launch with fewer work-items than this takes no less time.
  double work_items_at_once = 1;
  double launch_time = 0;
  double open_time = 0;
  double compile_time = 0;
  /// Between the device's memory and the host's.
  double link_bytes_per_nanosecond = 1;
  double link_latency = 0;
};

/// What is known of one kernel's speed.
struct KernelCosts {
  struct OnDevice {
    bool compiled = false;
    std::optional<double> time_per_item;
  };

  /// For one work-item, as the compiler counted them.
  double instructions = 1;
  /// Measured over guessed time, on the device measured last. It corrects the guess for the others.
  double correction = 1;
  std::vector<OnDevice> devices = {};
};

/// Picks the device on which a kernel would finish first, counting the work ahead of it, transfers, opening and
/// compiling.
///
/// That alone would keep an iteration on the CPU for ever if moving costs more than one step saves. So each device also
/// earns credit for the time that it would have saved, and gets the work once the credit covers the move. The time lost
/// by waiting is then about the cost of one move, and a program that runs for less than it takes to open a GPU never
/// opens one.
class Placer {
 public:
  /// Devices are numbered by position.
  explicit Placer(const std::vector<DeviceModel>& devices);

  /// `excluded` has a bit for each device, and leaves at least one.
  DeviceId choose(KernelCosts& kernel, double work_items, Footprint footprint, const Coherence& coherence,
                  std::uint64_t excluded = 0);

  /// Counts a launch as work ahead of later ones, wherever it was placed and by whom. Returns its estimated time, which
  /// dequeue() takes back.
  double enqueue(DeviceId device, KernelCosts& kernel, double work_items);
  void dequeue(DeviceId device, double estimate);

  void learn_run(DeviceId device, KernelCosts& kernel, double work_items, double time) const;
  void learn_transfer(DeviceId device, std::uint64_t bytes, double time);
  /// Bytes went to or from the client. Had the work been on another memory they would have crossed its link as well,
  /// every time, so they use up credit.
  void note_client_traffic(std::uint64_t bytes);

 private:
  struct State {
    DeviceModel model;
    bool opened = false;
    double backlog = 0;
    double credit = 0;
  };
  struct Estimate {
    double run = 0;
    /// Until it ends, if all were in place.
    double steady = 0;
    double total = 0;
  };

  KernelCosts::OnDevice& costs_on(DeviceId device, KernelCosts& kernel) const;
  [[nodiscard]] double run_time(DeviceId device, KernelCosts& kernel, double work_items) const;
  [[nodiscard]] double link_time(MemoryId memory, std::uint64_t bytes) const;
  Estimate estimate(DeviceId device, KernelCosts& kernel, double work_items, Footprint footprint,
                    const Coherence& coherence) const;

  std::vector<State> devices_;
  /// By memory: the device whose link leads to it.
  std::vector<DeviceId> owners_;
  std::vector<Estimate> estimates_;
};

}  // namespace tandem::scheduler
