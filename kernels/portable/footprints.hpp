#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

class KernelFacts;

/// Adds a formula for each access through each of `facts`' pointer arguments, in order of pointer: where it lands, and
/// under what condition it runs.
void derive_footprints(llvm::Function& kernel, KernelFacts& facts);

}  // namespace tandem::kernels
