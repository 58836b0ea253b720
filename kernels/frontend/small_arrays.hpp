#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Fully unrolls the short, small, innermost loops that step through private memory, so that SROA can remove it.
/// C++ initialises and copies even an `id<2>` with such loops, and analysis loses sight of whatever stays in memory.
/// All other unrolling is left to the back ends. Returns whether there were any.
bool unroll_small_array_loops(llvm::Function& kernel);

}  // namespace tandem::kernels
