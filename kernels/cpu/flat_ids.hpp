// Kernels often number a group's work-items as `x + 8 * y`, and then take that apart again with `% 16` and `/ 16`.
#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels::cpu {

/// Applies such masks and shifts to the first local id and to the rest apart, where that leaves the id either whole or
/// gone. What looked unrelated from lane to lane then has a stride.
void split_flat_ids(llvm::Function& body);

}  // namespace tandem::kernels::cpu
