#pragma once

#include <deque>
#include <string>
#include <vector>

#include "daemon/executor/balancing/leases.hpp"
#include "daemon/executor/balancing/speed_book.hpp"
#include "daemon/executor/fusion/fuser.hpp"
#include "daemon/executor/runner.hpp"
#include "scheduler/balancing/coordinator.hpp"
#include "scheduler/balancing/urgency.hpp"

namespace tandem::daemon {

/// Joins the scheduler's Coordinator, which makes every decision, to the job's nodes and real devices. Used inside the
/// Monitor.
class Balancer final : private scheduler::Machine {
 public:
  Balancer(Nodes& nodes, const scheduler::Dependencies& dependencies, scheduler::Allocations& allocations, Fleet& fleet,
           Monitor& monitor, Fuser& fuser, Runner& runner, StatusPage& status);

  /// The node comes out of next_ended().
  void start(Node& node);
  void ran(const Runner::Ran& ran);
  /// Takes one step that has become possible. False if there is none.
  bool advance();
  Node* next_ended();

  void forget(scheduler::Range range) { coordinator_.forget(range); }
  void release(const scheduler::Allocation& allocation);
  void set_grant(const Grant& grant);

 private:
  struct Moved {
    scheduler::Move move;
    Outcome outcome;
  };
  struct Member {
    /// What last went wrong there.
    Outcome error;
    /// Kernels and transfers that are under way.
    std::size_t parts = 0;
    std::size_t moves = 0;
  };

  double now() override;
  bool more_to_start() override { return dependencies_.has_ready(); }
  void open(scheduler::DeviceId device) override;
  void warm(scheduler::NodeId id, scheduler::DeviceId device) override;
  void settle(scheduler::Task& task, scheduler::DeviceSet devices) override;
  std::vector<scheduler::TaskStage> stages(scheduler::NodeId node) override;
  double urgency(scheduler::NodeId node) override;
  void note(scheduler::NodeId id, scheduler::Fate fate, std::span<const scheduler::Share> shares,
            std::string_view reason) override;
  void run(const scheduler::Part& part) override;
  void ended(scheduler::NodeId id, scheduler::DeviceId device, scheduler::Trouble trouble) override;
  std::optional<std::uint64_t> allocate(scheduler::DeviceId device, std::uint64_t bytes) override;
  void release(scheduler::DeviceId device, std::uint64_t address, std::uint64_t bytes) override;
  void move(const scheduler::Move& move) override;
  bool hold(std::uint64_t address) override;
  void let_go(std::uint64_t address) override;

  void start_launches(Node& node);
  void moved(const Moved& moved);
  void note_error(scheduler::DeviceId device, const Outcome& outcome);
  void fail(Node& node, scheduler::Trouble trouble);
  void leave_cores_to_feeders();

  Nodes& nodes_;
  const scheduler::Dependencies& dependencies_;
  scheduler::Allocations& allocations_;
  Fleet& fleet_;
  Monitor& monitor_;
  Fuser& fuser_;
  Runner& runner_;
  StatusPage& status_;

  Leases leases_;
  scheduler::Coordinator coordinator_;
  SpeedBook speed_book_;
  scheduler::Urgency urgency_;
  std::vector<Member> members_;
  /// Whose transfer failed last.
  scheduler::DeviceId failed_link_{};
  std::size_t cores_left_free_ = 0;
  std::deque<Moved> moved_;
  std::deque<Node*> ended_;
};

}  // namespace tandem::daemon
