// SYCL's sub-groups, made of what every back end has: local memory and the work-group's barrier.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels {

/// For a module with one kernel, before inlining. Answers `i32 __tandem_required_sub_group_size()` with the kernel's
/// "tandem.sub_group_size" metadata or else 0, and keeps passes from moving `void __tandem_sub_group_barrier()`.
void prepare_sub_groups(llvm::Module& module);

/// Replaces the sub-group barriers of a simplified kernel. If the whole work-group is certain to reach each, they
/// become its barriers. Otherwise the kernel runs in rounds, in each of which every work-item goes on to its next
/// barrier of either kind, except that those at a work-group's barrier stay until no others are left.
void lower_sub_group_barriers(llvm::Function& kernel);

}  // namespace tandem::kernels
