#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels {

class FuseRequest;

/// Adds one part of the request to the module, with its accesses rewritten, as
/// `void (ptr addrspace(2) joint_arguments, ptr slots, i64 x, i64 y, i64 z)`. The ids serve a part whose launch is not
/// the fused kernel's. `producer` is the first part, for a later one that runs it.
llvm::Function& add_part(llvm::Module& module, const FuseRequest& request, int index, llvm::Function* producer);

/// The size of the memory that `slots` points to.
unsigned slot_memory_bytes(const FuseRequest& request);
inline constexpr unsigned slot_alignment = 128;

}  // namespace tandem::kernels
