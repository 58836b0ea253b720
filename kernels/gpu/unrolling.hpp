#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Asks for innermost loops to be unrolled further than LLVM would choose, since a GPU thread runs in order and hides
/// the latency of a load only behind the loads of later iterations. Run it on simplified code, whose short loops are
/// gone already. Loops with a barrier or a pragma of their own are left alone.
void request_unrolling(llvm::Function& kernel);

}  // namespace tandem::kernels
