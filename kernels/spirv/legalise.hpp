#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Rewrites optimised code with what plain SPIR-V has: scalars of the usual widths, integer atomics, and few
/// intrinsics. LLVM's back end is made for code that has not been optimised, and gets much else wrong. Throws for what
/// cannot be rewritten.
void legalise(llvm::Function& kernel);

}  // namespace tandem::kernels
