#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "daemon/executor/chaining/gather.hpp"
#include "daemon/executor/dispatcher.hpp"

namespace tandem::daemon {

/// Stands before the Dispatcher, and hands it the kernels that follow one another as one chain.
///
/// A chain forms when its first node's turn comes, from whatever has been read by then. So a client that is ahead of
/// the devices gets long chains, and one that is not loses no time. The other members stay where they are in the graph,
/// and end at once when their own turns come. Used inside the Monitor.
class Chainer {
 public:
  Chainer(Nodes& nodes, scheduler::Dependencies& dependencies, scheduler::Allocations& allocations,
          const scheduler::Poison& poison, const Intake& intake, const Fleet& fleet, Dispatcher& dispatcher,
          Compiler& compiler, Monitor& monitor, StatusPage& status)
      : nodes_(nodes),
        dependencies_(dependencies),
        allocations_(allocations),
        dispatcher_(dispatcher),
        status_(status),
        gatherer_(nodes, dependencies, poison, intake, fleet, compiler, monitor) {}

  /// As the Dispatcher's.
  void start(Node& node);
  Node* next_ended();

  /// A node may be waiting to learn whether the kernels behind it can join it.
  void kernel_analysed();

 private:
  /// While a chain runs, it takes the place of its first member among the nodes.
  struct Running {
    Node first;
    std::vector<scheduler::NodeId> members;
  };

  void start_chain(Node& first, std::span<Member> members);
  /// False if the members must still run, one by one.
  bool dissolve(Node& first);

  Nodes& nodes_;
  scheduler::Dependencies& dependencies_;
  scheduler::Allocations& allocations_;
  Dispatcher& dispatcher_;
  StatusPage& status_;
  Gatherer gatherer_;

  std::unordered_map<scheduler::NodeId, Running> running_;
  /// Members of chains that have ended, until their turns come.
  std::unordered_set<scheduler::NodeId> carried_out_;
  /// Members of chains that could not begin.
  std::unordered_set<scheduler::NodeId> alone_;
  std::vector<scheduler::NodeId> awaiting_analysis_;
  std::deque<Node*> ended_;
};

}  // namespace tandem::daemon
