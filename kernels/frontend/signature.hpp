// What clients are told about a kernel, and where its arguments lie in their block.
#pragma once

#include <llvm/Support/Alignment.h>

namespace llvm {
class Argument;
class Function;
class Type;
}  // namespace llvm

namespace tandem::v1 {
class KernelSignature;
}

namespace tandem::kernels {

/// All but the static local bytes. Throws if a parameter is of a kind that cannot be passed.
v1::KernelSignature signature_of(const llvm::Function& kernel);

/// What the argument block holds for a parameter, which for a structure is not the pointer that the kernel takes.
llvm::Type* stored_type(const llvm::Argument& parameter);
llvm::Align stored_alignment(const llvm::Argument& parameter);

}  // namespace tandem::kernels
