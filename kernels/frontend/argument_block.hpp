// Passes that let analysis see a kernel's arguments as plain loads from its argument block.
#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Reads the argument block itself in place of private copies of it that are never changed. SROA cannot remove such a
/// copy when an array in it has a variable index, and every pointer beside the array would be of unknown origin.
/// Returns whether it removed any.
bool bypass_argument_copies(llvm::Function& kernel);

/// Loads generic pointers, and integers that are turned into pointers, as pointers to global memory.
void load_arguments_as_global_pointers(llvm::Function& kernel);

}  // namespace tandem::kernels
