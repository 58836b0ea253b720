#pragma once

#include <vector>

#include "daemon/executor/fleet.hpp"
#include "daemon/executor/node.hpp"
#include "scheduler/dependencies.hpp"
#include "scheduler/poison.hpp"

namespace tandem::daemon {

/// Picks the nodes of a chain.
///
/// All members end together. So a chain stops where something else could start, and is kept short in time.
class Gatherer {
 public:
  static constexpr std::size_t most_members = 64;

  Gatherer(Nodes& nodes, const scheduler::Dependencies& dependencies, const scheduler::Poison& poison,
           const Fleet& fleet)
      : nodes_(nodes), dependencies_(dependencies), poison_(poison), fleet_(fleet) {}

  /// Cheap, since it is asked of every node.
  [[nodiscard]] bool may_lead(Node& node) const;
  /// `first`, whose turn has come, and the nodes that can run with it, in an order that keeps their dependencies.
  /// Nothing if that is better decided once more kernels have been analysed.
  std::vector<Node*> gather(Node& first) const;

  /// Notes how long a node took.
  void learn(Node& node) const;

 private:
  [[nodiscard]] bool is_worth_chaining(Node& node) const;
  /// Null if it can join.
  [[nodiscard]] const char* obstacle(Node& node, Node& first) const;

  Nodes& nodes_;
  const scheduler::Dependencies& dependencies_;
  const scheduler::Poison& poison_;
  const Fleet& fleet_;
};

}  // namespace tandem::daemon
