// Sub-groups as parts of a GPU's waves, which take a block's threads in the order of their linear ids.
#pragma once

#include "kernels/gpu/vendor.hpp"

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace tandem::kernels {

class Specialisation;

/// Replaces the sub-group calls of a specialised kernel, whose block is its work-group. They are emulated if the
/// GPU cannot shuffle.
void lower_sub_groups(llvm::Function& kernel, Vendor vendor, const llvm::TargetMachine& machine,
                      const Specialisation& promises);

}  // namespace tandem::kernels
