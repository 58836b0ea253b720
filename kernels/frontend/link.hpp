// Making one module of several.
#pragma once

#include <memory>
#include <string_view>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace tandem::v1 {
class ProgramSource;
}

namespace tandem::kernels {

/// What a program binary or a SPIR binary holds.
std::unique_ptr<llvm::Module> read_binary(std::string_view binary, llvm::LLVMContext& context);

/// Links all of the source's inputs. Throws if two define the same thing.
std::unique_ptr<llvm::Module> link_inputs(const v1::ProgramSource& source, llvm::LLVMContext& context);

/// Takes from a SYCL program's other translation units the SYCL_EXTERNAL functions that this one needs.
void link_other_units(const v1::ProgramSource& source, llvm::Module& module);

}  // namespace tandem::kernels
