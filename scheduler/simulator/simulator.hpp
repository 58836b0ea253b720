// Runs the real Coordinator on modelled devices, in simulated nanoseconds.
//
// A device runs one part at a time, and each direction of its link carries one transfer at a time, in the order given.
// Devices and links do not slow each other down. The Coordinator is told none of their true speeds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "scheduler/balancing/coordinator.hpp"
#include "scheduler/balancing/urgency.hpp"
#include "scheduler/dependencies.hpp"

namespace tandem::scheduler {

struct SimulatedDevice {
  DeviceModel truth;
  DeviceModel first_guess;
};

struct SimulatedKernel {
  /// For one work-item.
  double instructions = 1;
  /// By device: how much longer it takes there than the device's speed says. 1 where there is no entry.
  std::vector<double> slowness = {};
};

/// A chain of launches of one kernel, or without a kernel what the client does in the host's memory.
struct Command {
  const SimulatedKernel* kernel = nullptr;
  std::vector<TaskStage> stages;
  std::optional<DeviceId> device = {};
  bool divisible = true;
};

/// How long a device takes for so many work-items of a kernel, and its link for so many bytes.
double true_run_time(const DeviceModel& truth, DeviceId device, const SimulatedKernel& kernel, double work_items);
double true_link_time(const DeviceModel& truth, std::uint64_t bytes);

class Simulator final : private Machine {
 public:
  /// As for a client, submitting waits while this many commands are unfinished.
  static constexpr std::size_t most_unfinished = 8192;

  explicit Simulator(std::vector<SimulatedDevice> devices);

  Range allocate(std::uint64_t bytes);
  /// It runs after the earlier commands whose bytes it conflicts with. Its kernel must outlive the simulator.
  void submit(Command command);
  /// Runs all commands to their ends, and returns how long that took. Throws if one fails or is stuck.
  double finish();

  /// May be changed between runs.
  DeviceModel& truth(DeviceId device) { return devices_[number(device)].truth; }
  void set_permit(DeviceId device, const Permit& permit) { coordinator_.set_permit(device, permit); }

  struct Counters {
    bool opened = false;
    double work_items = 0;
    double longest_part = 0;
    std::uint64_t bytes_in = 0;
    std::uint64_t bytes_out = 0;
  };
  /// For the last finish(), except `opened`.
  [[nodiscard]] const Counters& counters(DeviceId device) const { return states_[number(device)].counters; }

 private:
  struct Pending {
    Command command;
    std::vector<Use> footprint = {};
    std::vector<Allocation*> allocations = {};
    double work_items = 0;
  };
  struct KernelState {
    Speeds speeds;
    DeviceSet compiled = 0;
    /// By device: when its code is ready.
    std::map<DeviceId, double> code_ready = {};
  };
  struct DeviceState {
    double free = 0;
    double up_free = 0;
    double down_free = 0;
    Counters counters;
  };

  double now() override { return now_; }
  bool more_to_start() override { return dependencies_.has_ready(); }
  void open(DeviceId device) override;
  void warm(NodeId node, DeviceId device) override;
  void settle(Task& task, DeviceSet devices) override;
  std::vector<TaskStage> stages(NodeId node) override { return pending_.at(node).command.stages; }
  double urgency(NodeId node) override { return urgency_.of(node); }
  void note(NodeId /*node*/, Fate /*fate*/, std::span<const Share> /*shares*/, std::string_view /*reason*/) override {}
  void run(const Part& part) override;
  void ended(NodeId node, DeviceId device, Trouble trouble) override;
  std::optional<std::uint64_t> allocate(DeviceId /*device*/, std::uint64_t /*bytes*/) override { return 0; }
  void release(DeviceId /*device*/, std::uint64_t /*address*/, std::uint64_t /*bytes*/) override {}
  void move(const Move& move) override;
  bool hold(std::uint64_t /*address*/) override { return true; }
  void let_go(std::uint64_t /*address*/) override {}

  void run_until_unfinished(std::size_t count);
  void start(NodeId node);
  KernelState& state_of(const SimulatedKernel& kernel);
  double code_ready(const SimulatedKernel& kernel, DeviceId device);

  std::vector<SimulatedDevice> devices_;
  std::vector<DeviceState> states_;
  double now_ = 0;
  double finished_ = 0;
  /// Devices open one after another.
  double opener_free_ = 0;
  std::multimap<double, std::function<void()>> events_;

  Allocations allocations_;
  std::uint64_t next_address_ = std::uint64_t{1} << 40;
  std::uint64_t nodes_ = 0;
  std::unordered_map<NodeId, Pending> pending_;
  std::unordered_map<const SimulatedKernel*, KernelState> kernels_;
  Dependencies dependencies_;
  Urgency urgency_;
  Coordinator coordinator_;
};

}  // namespace tandem::scheduler
