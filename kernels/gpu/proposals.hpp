#pragma once

#include <vector>

#include "kernels/gpu/layout.hpp"

namespace llvm {
class Function;
}

namespace tandem::kernels {

class Specialisation;

/// The few layouts that are worth timing for a kernel in portable form, the likeliest first. There are none unless its
/// global size is promised, and none for a launch that is over in a moment however it is laid out.
std::vector<Layout> propose_layouts(llvm::Function& kernel, const Specialisation& promises, unsigned compute_units);

}  // namespace tandem::kernels
