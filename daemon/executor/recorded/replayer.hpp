#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "daemon/executor/decode.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/recorded/plan.hpp"
#include "daemon/executor/trace/tracer.hpp"
#include "daemon/executor/work_queue.hpp"
#include "scheduler/dependencies.hpp"

namespace tandem::daemon {

/// The job's recorded graphs and their replays. Used inside the Monitor.
///
/// A replay unfolds into ordinary nodes: a marker that waits for all that the replay follows, then a copy of each step,
/// and last the client's own node. Replays unfold ahead of their turn, so that chains can span several. A step that
/// depends on a value is held until a node of PeekWork has fetched that; a loop then unfolds one round at a time.
class Replayer {
 public:
  /// What all definitions may weigh together. The job ends above this.
  static constexpr std::size_t greatest_weight = std::size_t{1} << 30;

  Replayer(Nodes& nodes, scheduler::Dependencies& dependencies, scheduler::Allocations& allocations, Programs& programs,
           const Fleet& fleet, Dispatcher& dispatcher, Monitor& monitor, std::optional<Tracer>& tracer);

  // These throw if the command breaks the stream.
  void define(v1::DefineGraph& command);
  void release(std::uint64_t graph);
  void cancel_loops(std::uint64_t graph);
  /// Adds a decoded node to the dependencies, with one hold on it, and adds to its weight.
  void add(Node& node, const v1::Replay& message, const Ordering& ordering);

  /// For a replay that has come out of Programs::next_informed().
  void kernel_analysed(Node& node);
  /// For each node whose `replay` is set, before the nodes behind it learn of its end.
  void ended(const Node& node);
  /// The thread is about to leave the Monitor.
  void leaving() { rounds_since_entry_ = 0; }

 private:
  /// One definition of a graph.
  struct Version {
    Definition definition;
    /// By slot. Null until first needed.
    std::vector<std::shared_ptr<const Plan>> plans = {};
    /// The first id of the latest replay's steps, for a stream.
    scheduler::NodeId latest_frame = scheduler::no_node;
    bool is_replayed = false;
  };
  struct Graph {
    std::shared_ptr<Version> version;
    /// By slot.
    std::vector<scheduler::NodeId> latest_replays;
  };
  struct Run {
    Node* node;
    std::uint64_t graph;
    std::shared_ptr<Version> version;
    std::uint32_t slot;
    scheduler::NodeId start;
    std::size_t awaited_kernels = 0;
    /// Null while kernels are awaited.
    std::shared_ptr<const Plan> plan = {};
    bool has_turn = false;
    bool is_unfolded = false;
    bool is_cancelled = false;
  };
  /// A step whose node is held.
  struct Decision {
    Run* run;
    const Step* step;
    Node* held;
  };

  Graph& graph_numbered(std::uint64_t number);
  void await_analysis(Run& run);
  void plan(Run& run);
  void take_turn(Run& run);
  void run_ended(const Run& run);

  void unfold_ahead();
  void unfold(Run& run);
  /// Leaves the ids of the last nodes in `ordering_.after`.
  void unfold(Run& run, const Body& body, scheduler::NodeId start, scheduler::NodeId previous_frame);
  /// Adds a copy of `model`, with one hold on it, that follows `ordering_`.
  Node& make_node(const Run& run, scheduler::NodeId id, const Node& model);
  scheduler::NodeId take_ids(std::size_t count);
  /// Makes a node that follows `ordering_`, at whose end the decision is taken up.
  void decide_after(const Decision& decision, scheduler::NodeId id, const Node& model);

  void decide(const Decision& decision, const Node& ended);
  void begin_round(const Decision& decision, scheduler::NodeId start);
  void resize_launch(const Decision& decision);
  void give_up(const Decision& decision, const Failure& failure);

  Nodes& nodes_;
  scheduler::Dependencies& dependencies_;
  scheduler::Allocations& allocations_;
  Programs& programs_;
  const Fleet& fleet_;
  Dispatcher& dispatcher_;
  Monitor& monitor_;
  std::optional<Tracer>& tracer_;

  std::unordered_map<std::uint64_t, Graph> graphs_;
  std::size_t weight_ = 0;
  /// By the client's node.
  std::unordered_map<scheduler::NodeId, Run> runs_;
  /// Replays that may unfold ahead of their turn, and have not.
  std::set<scheduler::NodeId> folded_;
  std::size_t unfolded_steps_ = 0;
  /// By the node whose end they wait for.
  std::unordered_map<scheduler::NodeId, Decision> decisions_;
  scheduler::NodeId next_id_ = scheduler::first_step;
  /// Kept for its capacity.
  Ordering ordering_;

  std::size_t rounds_since_entry_ = 0;
  /// Takes up a loop whose rounds need no device, and so would never let go of the Monitor.
  std::optional<WorkQueue> relay_;
};

}  // namespace tandem::daemon
