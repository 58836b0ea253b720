// Unrolling that pays only because work-items become lanes, so that LLVM's own rules do not see it.
#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels::cpu {

/// Marks for full unrolling the counted loops that step through a small private array, which can then live in
/// registers. Returns whether it marked any; an outer loop may qualify once an inner one is gone, and the reverse.
bool mark_private_array_loops(llvm::Function& kernel);

/// Unrolls loops in which each work-item walks along a row of its own, so that one short load for each lane and a
/// transposition replace several gathers. The body must be normalised.
bool unroll_row_walks(llvm::Function& body);

/// Forbids unrolling with a remainder the loops whose length differs between work-items. In scalar code such a loop
/// costs a mispredicted branch, and its remainder would cost a second.
void keep_ragged_loops_rolled(llvm::Function& body);

/// The same for loops with others inside, whose branches are foreseen less well once there are several copies.
void keep_outer_loops_rolled(llvm::Function& function);

}  // namespace tandem::kernels::cpu
