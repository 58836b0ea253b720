#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels {

class CodeRequest;
class MachineCode;

/// Turns a kernel in portable form, which it consumes, into an AMDGPU code object or PTX text whose entry point takes
/// the two parameters that arguments.hpp describes. It specialises the kernel and translates its addresses itself.
MachineCode generate_gpu_code(llvm::Module& module, const CodeRequest& request);

/// Throws if a kernel in portable form takes more than a GPU can be given.
void check_argument_bytes(const llvm::Function& kernel);

}  // namespace tandem::kernels
