#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels::cpu {

struct Processor;

/// Folds what specialisation made constant, and unrolls short loops so that small private arrays become registers.
void simplify(llvm::Function& kernel, const Processor& processor);

/// Breaks short vectors and small block copies into scalars, so that the lanes of a vector can be work-items.
void scalarise(llvm::Function& kernel, const Processor& processor);

/// Gives the control flow of every function the form that Flow needs.
void normalise(llvm::Module& module);

}  // namespace tandem::kernels::cpu
