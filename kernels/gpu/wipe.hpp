#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace tandem::kernels {

enum RegisterKind : int;

/// Makes each wave of an AMDGPU entry point take every register of that kind that it can address, and zero them all
/// as it ends. Its blocks must be small enough to leave a wave that many.
void wipe_registers(llvm::Function& entry, RegisterKind kind, const llvm::TargetMachine& machine);

}  // namespace tandem::kernels
