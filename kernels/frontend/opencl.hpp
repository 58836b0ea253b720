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

/// Compiles OpenCL C to unoptimised IR for spir64, seeing no files but the program's own, and leaves any warnings in
/// `log`. Throws the log if the program has errors.
std::unique_ptr<llvm::Module> compile_opencl_c(const v1::ProgramSource& source, llvm::LLVMContext& context,
                                               std::string& log);

}  // namespace tandem::kernels
