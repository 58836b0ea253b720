#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/executor/fleet.hpp"
#include "daemon/executor/node.hpp"
#include "daemon/executor/programs.hpp"
#include "scheduler/allocations.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::daemon {

/// What a node waits for, in the scheduler's terms.
struct Ordering {
  std::vector<scheduler::NodeId> after;
  std::vector<scheduler::NodeId> behind;
  std::vector<scheduler::Use> declared;
};

/// What the addresses and numbers in a message stand for.
struct Scope {
  scheduler::Allocations& allocations;
  const Fleet& fleet;
  /// Gives null if the number is not defined.
  std::function<std::shared_ptr<Kernel>(std::uint64_t)> kernel;
};

/// Fills in a node's device, work, footprint and ordering from its message, whose strings it takes. A kernel's
/// footprint is only what it declares, until it is bound. A replay is a marker.
///
/// Throws if the message breaks the stream. If the node merely cannot be carried out it is marked as failed, and its
/// footprint still holds the valid ranges that it would have written.
void decode(v1::GraphNode& message, const Scope& scope, Node& node, Ordering& ordering);

}  // namespace tandem::daemon
