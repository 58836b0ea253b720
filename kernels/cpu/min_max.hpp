// fmin and fmax, which LLVM spells in six instructions on x86 so as to order zeros and to skip NaNs.
#pragma once

namespace llvm {
class Function;
class Value;
}  // namespace llvm

namespace tandem::kernels::cpu {

struct Processor;

/// On floats or doubles.
bool is_min_or_max(const llvm::Value* value);

/// With AVX-512 each becomes one instruction, and one more for an operand that may be a signalling NaN. Without it,
/// either zero may come of comparing +0 with -0, as OpenCL and C allow. LLVM cannot see through the result, so this
/// comes after its passes.
void lower_min_max(llvm::Function& function, const Processor& processor);

}  // namespace tandem::kernels::cpu
