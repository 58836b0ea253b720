#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Answers the device library's questions about where a generic pointer leads, in an entry point into which all else
/// is inlined. Where the pointer's origin does not tell, it is compared at run time with the kernel's private and local
/// variables, so no device needs to mark its pointers.
void resolve_address_space_queries(llvm::Function& kernel);

}  // namespace tandem::kernels
