// Makes modules from different compilers fit to be linked together.
#pragma once

namespace llvm {
class Module;
}

namespace tandem::kernels {

/// Gives a module whose address spaces are SPIR's the portable form's triple, layout and calling convention. Drops
/// debug information, module metadata, and attributes that are target-specific or get in the way of inlining.
void retarget_to_portable(llvm::Module& module);

/// Makes every definition internal.
void internalise(llvm::Module& module);

}  // namespace tandem::kernels
