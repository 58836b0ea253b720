// Integer code as SPIR-V can express it. Both take a kernel without vectors or poison flags.
#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Spells out in plain arithmetic the intrinsics that OpenCL has no built-in for, and all those on odd widths.
void expand_integer_intrinsics(llvm::Function& kernel);

/// Does in 64 bits what was done in widths other than 1, 8, 16, 32 and 64, and leaves the old instructions dead. Throws
/// if it cannot.
void widen_odd_integers(llvm::Function& kernel);

}  // namespace tandem::kernels
