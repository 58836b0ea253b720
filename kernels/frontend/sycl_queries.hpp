// What SYCL's headers ask for that is known only when a kernel stands alone.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels {

/// For a module with one kernel, before inlining. Answers `i32 __tandem_required_sub_group_size()` with the kernel's
/// "tandem.sub_group_size" metadata, or else with 0.
void answer_sub_group_size(llvm::Module& module);

/// After inlining. Gives each call of `__tandem_new_local_memory(i64 bytes, i64 alignment)` a local variable.
void define_local_memory(llvm::Function& kernel);

}  // namespace tandem::kernels
