// Barriers that only a part of a work-group reaches, made of those that all of it does.
#pragma once

#include <llvm/ADT/ArrayRef.h>

namespace llvm {
class CallInst;
class Function;
}  // namespace llvm

namespace tandem::kernels {

/// Lets these calls of the work-group's barrier be reached by some sub-groups without the others. If that can happen,
/// the kernel then runs in rounds. In each, every work-item goes on to its next barrier, except that those at one of
/// the kernel's other barriers stay until no others are left.
void allow_partial_barriers(llvm::Function& kernel, llvm::ArrayRef<llvm::CallInst*> barriers);

}  // namespace tandem::kernels
