// The back end for GPUs that are reached through an OpenCL driver.
#pragma once

namespace llvm {
class Module;
}

namespace tandem::kernels {

class CodeRequest;
class MachineCode;

/// Uses up a module in portable form. The driver optimises the SPIR-V again, and chooses the instructions.
MachineCode generate_spirv_code(llvm::Module& module, const CodeRequest& request);

}  // namespace tandem::kernels
