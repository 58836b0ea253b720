// The executor's side of mirrored memory: tandem/v1/commands.proto has the rules.
//
// To the scheduler a mirrored allocation is like device USM, so it stays in a GPU's memory between kernels. Patches are
// applied to, and taken from, its copy in the host's memory. An "errand" is a node of the executor's own that brings
// the bytes there first, and so takes turns with kernels that use them elsewhere.
#pragma once

#include <map>

#include "daemon/executor/dispatcher.hpp"
#include "scheduler/dependencies.hpp"
#include "wire/twin.hpp"

namespace tandem::daemon {

struct Mirror {
  Mirror(scheduler::Allocation& allocation, std::uint64_t position)
      : allocation(allocation), position(position), twin(allocation.range.begin, allocation.range.size()) {}

  scheduler::Allocation& allocation;
  /// Of its Allocate.
  const std::uint64_t position;
  wire::Twin twin;
};

/// The job's mirrored allocations, and what Intake and Outflow have in common. Used inside the Monitor.
class Mirrors {
 public:
  Mirrors(Nodes& nodes, const scheduler::Dependencies& dependencies, scheduler::Allocations& allocations,
          Dispatcher& dispatcher)
      : nodes_(nodes), dependencies_(dependencies), allocations_(allocations), dispatcher_(dispatcher) {}

  void add(scheduler::Allocation& allocation, std::uint64_t position) {
    by_end_.try_emplace(allocation.range.end, allocation, position);
  }
  void remove(const scheduler::Allocation& allocation) { by_end_.erase(allocation.range.end); }
  [[nodiscard]] bool empty() const { return by_end_.empty(); }

  /// Calls `look(Mirror&, Range)` for each part of the range that lies in an allocation which nodes can still use.
  template <typename Look>
  void visit(scheduler::Range range, Look look) {
    for (auto at = by_end_.upper_bound(range.begin); at != by_end_.end(); ++at) {
      const scheduler::Range part = range.clipped_to(at->second.allocation.range);
      if (part.begin >= range.end) {
        break;
      }
      if (!at->second.allocation.condemned) {
        look(at->second, part);
      }
    }
  }

  /// Likewise for the bytes that a node may write, and with `reads_too` for those that it may read.
  template <typename Look>
  void visit(const Node& node, bool reads_too, Look look) {
    if (std::holds_alternative<MarkerWork>(node.work) || std::holds_alternative<GateWork>(node.work)) {
      return;
    }
    for (const scheduler::Use& use : node.footprint) {
      if (use.writes() || (reads_too && use.reads)) {
        visit(use.range, look);
      }
    }
  }

  /// The nearest nodes, at most `most`, that wait for this one with no gate in between.
  [[nodiscard]] std::vector<const Node*> followers(const Node& node, std::size_t most) const;
  /// Of the command that brought it.
  [[nodiscard]] std::uint64_t position_of(const Node& node) const {
    return node.id < scheduler::first_step ? node.position : nodes_.at(node.replay).position;
  }

  /// The errand comes out of the Dispatcher like any node. It keeps its allocations until `end_errand`.
  void start_errand(scheduler::NodeId id, const scheduler::IntervalMap<bool>& ranges, scheduler::Write write,
                    decltype(Node::work) work);
  /// Throws if it has failed, since the two copies can then no longer be kept in step.
  static void check_errand(const Node& errand);
  void end_errand(scheduler::NodeId id);

 private:
  Nodes& nodes_;
  const scheduler::Dependencies& dependencies_;
  scheduler::Allocations& allocations_;
  Dispatcher& dispatcher_;
  std::map<std::uint64_t, Mirror> by_end_;
};

}  // namespace tandem::daemon
