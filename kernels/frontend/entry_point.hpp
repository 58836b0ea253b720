// Entry points: functions that take one argument block and call a kernel with what it holds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace llvm {
class Function;
class FunctionType;
class LLVMContext;
}  // namespace llvm

namespace tandem::v1 {
class KernelSignature;
}

namespace tandem::kernels {

/// The symbol of a kernel's entry point in a built program.
std::string entry_point_name(const std::string& kernel);

llvm::FunctionType* entry_point_type(llvm::LLVMContext& context);

/// Adds to the kernel's module an entry point whose argument block is laid out as `signature` says.
llvm::Function& add_entry_point(llvm::Function& kernel, const v1::KernelSignature& signature);

/// Where the parameters' types put pointers to global memory in the argument block.
std::vector<std::uint64_t> declared_pointer_offsets(const llvm::Function& entry_point);

}  // namespace tandem::kernels
