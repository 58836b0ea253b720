// SPIR-V to LLVM IR and back.
#pragma once

#include <memory>
#include <string>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace tandem::v1 {
class ProgramSource;
}

namespace tandem::kernels {

/// Validates the source's module, sets its specialisation constants, and gives IR like that of compile_opencl_c.
std::unique_ptr<llvm::Module> read_spirv(const v1::ProgramSource& source, llvm::LLVMContext& context);

/// Uses up IR like that of compile_opencl_c. Throws unless read_spirv takes the result.
std::string write_spirv(llvm::Module& module);

/// Uses up a module that holds only what SPIR-V 1.2 can express. Throws unless the result is valid.
std::string emit_spirv(llvm::Module& module);

}  // namespace tandem::kernels
