#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels::cpu {

/// Does integer arithmetic in 16 bits where its results provably fit, as they mostly do in image processing on bytes.
/// A vector then holds twice as many lanes. C promotes all of it to 32 bits, and LLVM undoes only the simplest cases.
void narrow_integers(llvm::Function& body);

}  // namespace tandem::kernels::cpu
