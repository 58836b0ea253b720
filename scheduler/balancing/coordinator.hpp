#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "scheduler/balancing/dealer.hpp"
#include "scheduler/balancing/habits.hpp"
#include "scheduler/balancing/lineup.hpp"
#include "scheduler/balancing/logistics.hpp"
#include "scheduler/balancing/placement.hpp"
#include "scheduler/balancing/plan.hpp"

namespace tandem::scheduler {

/// Takes tasks whose turn has come through to their ends, on a machine with several devices:
///
///   1. The Placer chooses devices and shares.
///   2. Once they are open, a task that is split, long or large is divided into tiles, which a Dealer hands out.
///   3. Logistics brings each part its data, and the Machine runs it, the most urgent first.
///   4. What was measured goes into the task's Speeds.
///
/// It has no threads and no clock. After any other call, call advance() until it returns false.
class Coordinator {
 public:
  /// Devices are numbered by position, and the first is the CPU. For `eager`, see Placer.
  Coordinator(Machine& machine, const std::vector<DeviceModel>& devices, bool eager = false);

  /// Answered by Machine::ended().
  void start(const Task& task);
  /// Takes one step that has become possible. False if there is none.
  bool advance();

  // The machine's answers. Times are those of the work itself, by Machine::now().
  void opened(DeviceId device, bool succeeded);
  void ran(PartId part, Result result, double started, double ended);
  void moved(const Move& move, bool succeeded, double started, double ended);

  void set_permit(DeviceId device, const Permit& permit) { logistics_.set_permit(device, permit); }
  [[nodiscard]] Tenancy tenancy(DeviceId device) const { return logistics_.tenancy(device); }
  [[nodiscard]] std::uint64_t most_room(DeviceId device) const { return logistics_.most_room(device); }
  DeviceSet take_changed_tenancies() { return logistics_.take_changed(); }
  [[nodiscard]] const Forecast& forecast() const { return forecast_; }

  /// For bytes whose content is dead.
  void forget(Range range) { coherence_.forget(range); }
  /// For an allocation that nothing uses any longer.
  void release(const Allocation& allocation);

 private:
  struct Division {
    Dealer dealer;
    std::vector<std::vector<Range>> kept;
    /// What the host will read next, each with the last stage that writes it.
    std::vector<std::pair<Range, std::size_t>> awaited;
  };
  struct Run {
    Task task;
    Choice choice = {};
    std::unique_ptr<Division> division = nullptr;
    double urgency = 0;
    bool lined_up = false;
    double began = 0;
    std::size_t parts = 0;
    Trouble trouble = Trouble::none;
    DeviceId device{};

    [[nodiscard]] Lineup::Rank rank() const { return {urgency, task.node}; }
  };
  struct Piece {
    Run* run;
    DeviceId device;
    std::optional<std::size_t> tile;
    bool refused = false;
  };

  bool place_ready_kernels();
  void place(Run& run, Crowd crowd = {});
  [[nodiscard]] DeviceSet survey(const Run& run, double now);
  [[nodiscard]] Traffic traffic(const Task& task) const;
  bool open(DeviceSet devices);
  void withdraw(Run& run);
  void begin(Run& run);
  [[nodiscard]] std::vector<Range> results_to_evict(const Run& run) const;
  void begin_in_tiles(Run& run, std::vector<Range> to_write_back);
  void forget_overwritten(const Task& task);
  void deal(Run& run);
  void bring(Run& run, std::optional<std::size_t> tile);
  void hear(const Logistics::News& news);
  void start_lined_up(DeviceId device);
  void start_part(PartId part);
  void turn_away(const Piece& piece, Trouble trouble);
  static void fail(Run& run, DeviceId device, Trouble trouble);
  void learn_from_tiles(const Run& run);
  void end(Run& run);

  Machine& machine_;
  Forecast forecast_;
  Coherence coherence_;
  Logistics logistics_;
  Placer placer_;
  Habits habits_;
  /// By device.
  std::vector<Lineup> lineups_;

  DeviceSet open_ = bit_of(cpu_device);
  DeviceSet opening_ = 0;
  /// Those that the node device avoids.
  DeviceSet faulty_ = 0;
  std::unordered_map<NodeId, Run> runs_;
  std::unordered_map<PartId, Piece> pieces_;
  std::vector<NodeId> awaiting_devices_;
  std::vector<Run*> to_place_;
  std::size_t kernels_ = 0;
  /// May name a task twice, or one that has ended.
  std::deque<NodeId> to_deal_;
  /// Kept only for its capacity.
  std::vector<Prospect> prospects_;
};

}  // namespace tandem::scheduler
