#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

class KernelFacts;

/// Adds formulas for the offsets at which each of `facts`' pointer arguments is used, where all its uses are
/// understood. They see through counted loops, clamps, remainders and guards that compare an index with a bound.
void derive_footprints(llvm::Function& kernel, KernelFacts& facts);

}  // namespace tandem::kernels
