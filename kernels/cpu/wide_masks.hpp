#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels::cpu {

/// Without mask registers, a mask is a vector of lanes that are all ones or all zeros. Between blocks LLVM packs it
/// into the narrowest lanes it can, and unpacks it at each use. This makes masks cross blocks at a register's full
/// width instead. InstCombine undoes it, so it must come last.
void widen_masks(llvm::Function& function, unsigned vector_bytes);

}  // namespace tandem::kernels::cpu
