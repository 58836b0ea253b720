#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <vector>

#include "daemon/executor/chaining/chainer.hpp"
#include "daemon/executor/compiler_client.hpp"
#include "daemon/executor/decode.hpp"
#include "daemon/executor/dispatcher.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/host_memory.hpp"
#include "daemon/executor/mirrors/intake.hpp"
#include "daemon/executor/mirrors/outflow.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/node.hpp"
#include "daemon/executor/programs.hpp"
#include "daemon/executor/recorded/replayer.hpp"
#include "daemon/executor/replies.hpp"
#include "daemon/executor/trace/tracer.hpp"
#include "scheduler/allocations.hpp"
#include "scheduler/dependencies.hpp"
#include "scheduler/poison.hpp"

namespace tandem::daemon {

/// One job: takes its commands, and sees each node from being read, through waiting for its turn, to its reply.
///
/// Thread-safe. It lives until the process exits, as its threads may be inside kernels that never end.
class Engine {
 public:
  /// Above this much memory in unfinished nodes, commands should be left in their lane.
  static constexpr std::size_t comfortable_weight = std::size_t{256} << 20;
  /// While a gate is open they cannot be, since its CloseGate may be behind them. The job ends above this.
  static constexpr std::size_t greatest_weight = std::size_t{2} << 30;

  Engine(const ExecutorSetup& setup, wire::Lanes& lanes, support::Descriptor shared_heap, StatusPage& status,
         support::Descriptor compiler_socket);

  /// Takes the command's strings, and throws if it breaks the stream. New nodes are held in a window; returns whether
  /// that is open afterwards.
  bool take(v1::Command& command);
  void close_window();
  /// Roughly how long the window's kernels will take.
  [[nodiscard]] std::chrono::nanoseconds window_work() const {
    return std::chrono::nanoseconds(window_work_.load(std::memory_order_relaxed));
  }
  [[nodiscard]] bool congested() const { return congested_.load(std::memory_order_relaxed); }

  /// Replies are held back while the calling thread has kept tasks, so that they go together. This sends them.
  void flush_replies();
  void set_grant(const Grant& grant);
  Pool& pool() { return fleet_.pool(); }

 private:
  void carry_out(v1::Command& command);
  void allocate(const v1::Allocate& command);
  void add_node(v1::GraphNode& message);
  void await_analysis(Node& node, KernelWork& work);
  void kernel_analysed(Node& node);
  void bind_kernels(Node& node, KernelWork& work);
  void close_gate(const v1::CloseGate& command);
  void release_window();

  void follow_up();
  bool advance();
  void take_turn(Node& node, scheduler::NodeId failed_cause);
  void check_poison(Node& node, scheduler::NodeId failed_cause);
  void pass_gate(Node& node, GateWork& gate);
  void release(scheduler::Allocation& allocation);
  void finish(Node& node);
  void forget(const std::vector<scheduler::Range>& dead);
  void reply(const Node& node);

  wire::Lanes& lanes_;
  StatusPage& status_;
  Monitor monitor_;
  CompilerClient compiler_;
  Replies replies_;
  Programs programs_;
  HostMemory host_memory_;
  Fleet fleet_;

  scheduler::Allocations allocations_;
  scheduler::Dependencies dependencies_;
  scheduler::Poison poison_;

  Nodes nodes_;
  std::uint64_t commands_read_ = 0;
  std::uint64_t nodes_read_ = 0;
  /// The nodes after this one are in the window.
  std::uint64_t nodes_released_ = 0;
  std::atomic<std::int64_t> window_work_{0};
  std::size_t unclosed_gates_ = 0;
  std::size_t weight_ = 0;
  std::atomic<bool> congested_{false};
  /// What the lanes were last told.
  bool crowded_ = false;
  /// Kept only for its capacity.
  Ordering ordering_;
  const Scope scope_{allocations_, fleet_, [this](std::uint64_t kernel) { return programs_.find(kernel); }};

  Dispatcher dispatcher_;
  Mirrors mirrors_{nodes_, dependencies_, allocations_, dispatcher_};
  Intake intake_{mirrors_, nodes_, dependencies_, replies_, status_, commands_read_};
  Outflow outflow_{mirrors_, monitor_, replies_, status_};
  Chainer chainer_{nodes_, dependencies_, allocations_, poison_,  intake_,
                   fleet_, dispatcher_,   compiler_,    monitor_, status_};
  std::optional<Tracer> tracer_;
  Replayer replayer_{nodes_, dependencies_, allocations_, programs_, fleet_, dispatcher_, monitor_, tracer_};
};

}  // namespace tandem::daemon
