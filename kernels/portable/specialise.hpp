#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

class Specialisation;

/// Fixes each llvm.fmuladd as one fused operation or as two separate ones. Run it before anything that could fold
/// constants, so that every variant of a kernel rounds alike.
void fix_contraction(llvm::Function& kernel, bool fuse);

/// Gives Builtin::has_halves its value.
void choose_halves(llvm::Function& kernel, bool in_hardware);

/// Builds the promises into a kernel in portable form, as constants, value ranges and alias scopes. It does not
/// simplify what follows from them.
void specialise(llvm::Function& kernel, const Specialisation& promises);

}  // namespace tandem::kernels
