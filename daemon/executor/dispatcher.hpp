#pragma once

#include <deque>
#include <memory>

#include "daemon/executor/chunk_lanes.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/fusion/fuser.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/node.hpp"
#include "daemon/executor/replies.hpp"
#include "daemon/executor/runner.hpp"
#include "scheduler/dependencies.hpp"

namespace tandem::daemon {

class Balancer;

/// Carries out kernels, chains, copies and fills whose turn has come. With only the CPU they go straight to the Runner.
/// Otherwise the Balancer decides where, and brings their data first. Used inside the Monitor.
class Dispatcher {
 public:
  Dispatcher(Nodes& nodes, const scheduler::Dependencies& dependencies, scheduler::Allocations& allocations,
             Fleet& fleet, HostMemory& host_memory, Monitor& monitor, Replies& replies, wire::Lanes& lanes,
             StatusPage& status);
  ~Dispatcher();

  /// Told of every node that is read, since an eager upload's chunks come without being asked for.
  void announce(Node& node);
  /// For a bound kernel node: compiles ahead of its turn, so that the stages of a new pipeline compile at once.
  void prepare(const Node& node, KernelWork& work);
  /// The node comes out of next_ended(), at once if it has already failed.
  void start(Node& node);
  /// Takes one step that has become possible. False if there is none.
  bool advance();
  Node* next_ended();

  /// From now on, the client gets a KernelReport for all code that runs for the first time.
  void report_kernels() { runner_.report_kernels(); }

  /// For bytes whose content is dead.
  void forget(scheduler::Range range);
  /// Frees its copies on all devices.
  void release(const scheduler::Allocation& allocation);
  void set_grant(const Grant& grant);

 private:
  void upload_arriving(scheduler::NodeId id);
  void place(Node& node);
  void end(Node& node);

  Nodes& nodes_;
  Fleet& fleet_;
  Monitor& monitor_;
  Replies& replies_;
  std::deque<Node*> ended_;

  Downloads downloads_;
  Uploads uploads_;
  Fuser fuser_;
  Runner runner_;
  /// Null if there is only the CPU.
  std::unique_ptr<Balancer> balancer_;
};

}  // namespace tandem::daemon
