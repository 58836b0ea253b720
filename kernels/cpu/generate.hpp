#pragma once

namespace llvm {
class Module;
}

namespace tandem::kernels {

class CodeRequest;
class MachineCode;

/// Turns a kernel in portable form, which it consumes, into a shared object that exports a CpuEntry.
MachineCode generate_cpu_code(llvm::Module& module, const CodeRequest& request);

}  // namespace tandem::kernels
