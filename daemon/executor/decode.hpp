#pragma once

#include <vector>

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

/// Fills in a node's work, footprint and ordering from its message, whose strings it takes. A kernel's footprint is
/// only what it declares, until it is bound.
///
/// Throws if the message breaks the stream. If the node merely cannot be carried out it is marked as failed, and its
/// footprint still holds the valid ranges that it would have written.
void decode(v1::GraphNode& message, scheduler::Allocations& allocations, const Programs& programs, Node& node,
            Ordering& ordering);

}  // namespace tandem::daemon
