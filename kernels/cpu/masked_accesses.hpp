#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels::cpu {

struct Processor;

/// Turns each masked load, store, gather or scatter for which the processor has no instruction into a loop over its
/// active lanes. LLVM would give every lane a branch of its own, and then need many seconds to allocate registers.
void roll_masked_accesses(llvm::Function& function, const Processor& processor);

}  // namespace tandem::kernels::cpu
