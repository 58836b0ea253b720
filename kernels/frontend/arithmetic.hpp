// Passes that give arithmetic the same meaning on every device.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels {

/// Replaces `frem`, and the intrinsics that a back end would leave to a C library, with calls to the device library.
/// Returns whether there were any.
bool call_library_for_maths(llvm::Module& module);

/// Gives a result to the integer divisions that LLVM leaves undefined and x86 traps on. The new divisor depends on the
/// old one alone, so one that is the same for all work-items stays so.
void make_division_safe(llvm::Function& function);

/// Turns what the `contract` flag permits into llvm.fmuladd, and drops the flag.
void make_contraction_explicit(llvm::Function& kernel);

/// Does `int i; i += size` in 32 bits. Otherwise LLVM makes it a 64-bit counter that is sign-extended in each round,
/// whose steps no analysis can follow.
void narrow_truncated_sums(llvm::Function& kernel);

}  // namespace tandem::kernels
