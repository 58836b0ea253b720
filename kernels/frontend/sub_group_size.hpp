#pragma once

namespace llvm {
class Module;
}

namespace tandem::kernels {

/// For a module with one kernel, before inlining. Answers `i32 __tandem_required_sub_group_size()` with the kernel's
/// "tandem.sub_group_size" metadata, or else with 0.
void answer_sub_group_size(llvm::Module& module);

}  // namespace tandem::kernels
