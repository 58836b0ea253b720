// A GPU thread runs in order, and hides the latency of a load only behind the loads of later rounds. So its loops want
// more unrolling than LLVM would choose. Loops with a pragma of their own are left alone.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels {

/// Folds what is constant in a module in portable form, and unrolls short loops away, and longer ones where that may
/// turn a private array into registers.
void flatten_short_loops(llvm::Module& module);

/// Asks for each innermost loop without a barrier to get up to `most_copies` of its body, and `most_instructions` in
/// all. Run it on simplified code, whose short loops are gone already.
void request_unrolling(llvm::Function& kernel, unsigned most_copies, unsigned most_instructions);

/// In counted loops of one block, makes each round load the invariant data that the next will use. That costs
/// registers, and pays when there are too few threads to hide the latency.
void load_ahead(llvm::Function& kernel);

}  // namespace tandem::kernels
