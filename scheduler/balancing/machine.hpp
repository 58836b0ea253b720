// What load balancing asks of the world: of real devices in the executor, and of modelled ones in the simulator.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/balancing/division.hpp"
#include "scheduler/balancing/task.hpp"

namespace tandem::scheduler {

/// A copy between the host's memory and a device's.
struct Move {
  DeviceId device{};
  bool to_device = false;
  Range range = {};
  /// Of its first byte, on the device.
  std::uint64_t address = 0;
  /// What it is for. No node if it makes room.
  NodeId node = no_node;
  PartId part{};
  /// None if the part has a window of its own.
  TransferId transfer{};
};

/// Work whose data is in place.
struct Part {
  PartId id{};
  NodeId node = no_node;
  DeviceId device{};
  /// Null for all of the task. Valid until the part has run.
  const Tile* tile = nullptr;
  /// For each of the task's allocations, what turns the job's addresses into the device's, modulo 2^64. Only the bytes
  /// of the part's footprint need be there. Empty on the CPU, and meaningless for shared USM.
  std::span<const std::uint64_t> displacements = {};
};

enum class Result : std::uint8_t {
  done,
  /// The device did not begin, and another might.
  refused,
  failed,
};

/// Why a task failed.
enum class Trouble : std::uint8_t {
  none,
  /// A part was refused or failed.
  run,
  transfer,
  /// The device that it asked for is out of service or did not open, or has too little memory.
  no_device,
  no_room,
};

/// Things that befall a task, for its story and the job's counters.
enum class Fate : std::uint8_t { split, not_split, tiled, streamed };

/// No call may call back into the Coordinator.
class Machine {
 public:
  virtual ~Machine() = default;

  /// In nanoseconds.
  virtual double now() = 0;

  /// Whether more tasks may be started before any time passes. If so, Coordinator::advance() is called again later.
  virtual bool more_to_start() = 0;

  /// Answered by Coordinator::opened().
  virtual void open(DeviceId device) = 0;
  /// Starts compiling the task for an open device, in the background.
  virtual void warm(NodeId node, DeviceId device) = 0;
  /// The task will run on these open devices. Its launches may now be fused, and its bytes become fewer.
  virtual void settle(Task& task, DeviceSet devices) = 0;
  /// For a divisible task that is settled.
  virtual std::vector<TaskStage> stages(NodeId node) = 0;
  /// As Urgency tells it.
  virtual double urgency(NodeId node) = 0;
  virtual void note(NodeId node, Fate fate, std::span<const Share> shares, std::string_view reason) = 0;
  /// Answered by Coordinator::ran().
  virtual void run(const Part& part) = 0;
  /// `device` had the largest share, or the trouble.
  virtual void ended(NodeId node, DeviceId device, Trouble trouble) = 0;

  /// Nothing if the device has no room.
  virtual std::optional<std::uint64_t> allocate(DeviceId device, std::uint64_t bytes) = 0;
  virtual void release(DeviceId device, std::uint64_t address, std::uint64_t bytes) = 0;
  /// Answered by Coordinator::moved().
  virtual void move(const Move& move) = 0;
  /// Keeps the allocation at that address until let_go(), unless it is about to be freed and nothing can read it.
  virtual bool hold(std::uint64_t address) = 0;
  virtual void let_go(std::uint64_t address) = 0;
};

}  // namespace tandem::scheduler
