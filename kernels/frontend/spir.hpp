// Bitcode for spir64, from whichever compiler.
#pragma once

#include <memory>
#include <string_view>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace tandem::kernels {

/// Reads and verifies a module. Throws unless it is for spir64 or spirv64.
std::unique_ptr<llvm::Module> read_device_bitcode(std::string_view bitcode, llvm::LLVMContext& context);

/// Likewise, and turns the conventions of SPIR 1.2 and of the SPIR-V translator into those of compile_opencl_c.
std::unique_ptr<llvm::Module> read_spir(std::string_view bitcode, llvm::LLVMContext& context);

}  // namespace tandem::kernels
