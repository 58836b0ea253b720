// Updates of global counters, gathered in local memory.
//
// Atomics on one address take turns across the whole GPU. If a kernel only accumulates into an argument, with one
// integer operation whose results it ignores, each group can accumulate the first few thousand bytes in a table of its
// own, and pass on what has changed as it ends. That pays when groups make many more updates than there are counters.
#pragma once

#include <cstdint>
#include <set>

#include "kernels/gpu/layout.hpp"

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// For a kernel in portable form whose pointer arguments are distinct.
bool can_gather_updates(llvm::Function& kernel);

/// The kernel's groups must have this size. Only the arguments at the offsets `aligned` get a table.
void gather_updates(llvm::Function& kernel, const Triple& group_size, const std::set<std::uint64_t>& aligned);

}  // namespace tandem::kernels
