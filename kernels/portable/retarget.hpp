// Makes modules from different compilers fit to be linked together.
#pragma once

namespace llvm {
class Module;
}

namespace tandem::kernels {

/// Module metadata goes too.
void drop_debug_information(llvm::Module& module);

/// Gives a module whose address spaces are SPIR's the triple and layout of spir64, and drops its module metadata. Of
/// debug information, it keeps only line tables that come alone, as they do for checked jobs.
void retarget_to_spir(llvm::Module& module);

/// Likewise, and gives it the portable form's calling convention. Drops attributes that are target-specific or get in
/// the way of inlining.
void retarget_to_portable(llvm::Module& module);

/// Makes every definition internal.
void internalise(llvm::Module& module);

}  // namespace tandem::kernels
