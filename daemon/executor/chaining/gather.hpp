#pragma once

#include <vector>

#include "daemon/executor/chaining/byte_kernels.hpp"
#include "daemon/executor/chaining/member.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/mirrors/intake.hpp"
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
           const Intake& intake, const Fleet& fleet, Compiler& compiler, Monitor& monitor)
      : nodes_(nodes),
        dependencies_(dependencies),
        poison_(poison),
        intake_(intake),
        fleet_(fleet),
        byte_kernels_(compiler, monitor, fleet.eager_plans()) {}

  /// Cheap, since it is asked of every node.
  [[nodiscard]] bool is_worth_chaining(Node& node) const;
  /// `first`, whose turn has come, and the nodes that can run with it, in an order that keeps their dependencies.
  /// Nothing if that is better decided once more kernels have been analysed.
  std::vector<Member> gather(Node& first);

  /// Notes how long a node took.
  void learn(Node& node) const;

 private:
  /// The member that a node would make, behind or before a kernel of so many work-items.
  Member member_for(Node& node, double work_items);
  Member first_member(Node& first);
  /// Null if it can join.
  [[nodiscard]] const char* obstacle(Member& candidate, Member& first) const;

  Nodes& nodes_;
  const scheduler::Dependencies& dependencies_;
  const scheduler::Poison& poison_;
  const Intake& intake_;
  const Fleet& fleet_;
  ByteKernels byte_kernels_;
};

}  // namespace tandem::daemon
