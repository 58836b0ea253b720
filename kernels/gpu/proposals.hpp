#pragma once

#include <vector>

#include "kernels/gpu/layout.hpp"

namespace llvm {
class Module;
}

namespace tandem::kernels {

class Specialisation;

/// The few layouts that are worth timing for a kernel that has been specialised, the likeliest first. There are none
/// unless its global size is promised.
std::vector<Layout> propose_layouts(const llvm::Module& module, bool observes_groups, const Specialisation& promises,
                                    unsigned compute_units);

}  // namespace tandem::kernels
