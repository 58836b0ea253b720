#pragma once

#include <string>

namespace llvm {
class Function;
}

namespace tandem::kernels {

class PortableKernel;

/// Fills `portable` with the bitcode of a kernel in portable form, its facts and its footprints. `symbol` was its name
/// in its program. What the facts already say about printing is kept.
void analyse_kernel(llvm::Function& kernel, const std::string& symbol, PortableKernel& portable);

}  // namespace tandem::kernels
