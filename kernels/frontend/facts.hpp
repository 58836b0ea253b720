#pragma once

#include <string>

namespace llvm {
class Function;
}

namespace tandem::kernels {

class KernelFacts;

/// Analyses a kernel in portable form, whose symbol in its program was `symbol`.
KernelFacts find_facts(llvm::Function& kernel, const std::string& symbol);

}  // namespace tandem::kernels
