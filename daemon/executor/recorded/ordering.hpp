// What follows from the edges of a plan's steps and the memory that they touch.
#pragma once

#include <span>

#include "daemon/executor/recorded/plan.hpp"

namespace tandem::daemon {

void find_leaves(Body& body);

/// Puts each temporary in the `last_use_of` of the step that all its other users precede. For those that have no such
/// step, the body gains a last one.
void mark_last_uses(Body& body, std::span<const scheduler::Range> temporaries);

/// Sets `behind_previous`, so that overlapping frames give the results of running one after another. Frames share all
/// memory but the allocations of their `slot`.
void order_frames(Body& body, std::span<const scheduler::Range> slot);

}  // namespace tandem::daemon
