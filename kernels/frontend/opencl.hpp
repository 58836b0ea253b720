#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace tandem::v1 {
class ProgramSource;
}

namespace tandem::kernels {

/// Compiles OpenCL C to unoptimised IR for spir64, seeing no files but the program's own, and leaves any warnings in
/// `log`. Throws the log if the program has errors. `options` come from clang_arguments_for_options.
std::unique_ptr<llvm::Module> compile_opencl_c(const v1::ProgramSource& source, const std::vector<std::string>& options,
                                               llvm::LLVMContext& context, std::string& log,
                                               std::set<std::string>& missing_files);

}  // namespace tandem::kernels
