// One thread doing the work of several neighbours.
//
// Each instruction that depends on the neighbours' id is repeated once for each of them, side by side, and the others
// run once for all. So their loads are in flight together, loops and barriers are shared, and what they have in common
// is computed once. Where they may branch different ways, they take turns until their paths meet again.
#pragma once

#include <cstdint>

namespace llvm {
class Argument;
class Function;
}  // namespace llvm

namespace tandem::kernels {

/// False if a work-item could wait for another, or rely on running in step with it, other than at a barrier.
bool can_jam(const llvm::Function& kernel);

enum class Neighbours : std::uint8_t {
  /// They share local memory.
  work_items,
  /// Each gets a copy of the local variables.
  groups,
};

/// Makes the function of `id` run for `count` values of it, `step` apart, of which the caller passes the first. Throws
/// UnsuitableLayout if the function may never return, or if work-items might not all reach a barrier.
void jam(llvm::Argument& id, unsigned count, unsigned step, Neighbours neighbours);

}  // namespace tandem::kernels
