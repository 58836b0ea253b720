// Allocations that a kernel only writes. Nothing in the launch can tell when those writes land, or how.
#pragma once

namespace llvm {
class Function;
class Instruction;

}  // namespace llvm

namespace tandem::kernels {
class CodeRequest;
}

namespace tandem::kernels::cpu {

/// Marks, in a kernel in portable form, the stores that should bypass the cache because their output is too large for
/// it, and the atomic updates that a thread may gather and apply later.
void mark_outputs(llvm::Function& kernel, const CodeRequest& request);

bool is_marked_streaming(const llvm::Instruction& store);

/// Makes the marked atomics of a finished entry function update a small table of the thread's own, which is applied to
/// memory on collisions and at the end. Also fences any streaming stores. `is_long` says whether the call has enough
/// work to pay for a large table.
void finish_outputs(llvm::Function& entry, llvm::Instruction& is_long);

}  // namespace tandem::kernels::cpu
