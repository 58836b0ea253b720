#include "kernels/gpu/unrolling.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <algorithm>
#include <bit>

#include "kernels/portable/evolution.hpp"

namespace tandem::kernels {
namespace {

/// The most instructions in an unrolled body.
constexpr unsigned size_budget = 512;
constexpr unsigned most_copies = 32;
/// Iterations that are left over run one by one, and an unknown count may be small.
constexpr unsigned most_copies_for_unknown_count = 4;

/// 0 for a loop that must stay as it is.
unsigned size_of(const llvm::Loop& loop) {
  unsigned size = 0;
  for (const llvm::BasicBlock* block : loop.blocks()) {
    for (const llvm::Instruction& instruction : *block) {
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction); call != nullptr && call->isConvergent()) {
        return 0;
      }
      ++size;
    }
  }
  return size;
}

}  // namespace

void request_unrolling(llvm::Function& kernel) {
  llvm::DominatorTree dominators(kernel);
  llvm::LoopInfo loops(dominators);
  Evolution evolution(kernel, dominators, loops);
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    const unsigned size = loop->isInnermost() ? size_of(*loop) : 0;
    if (size == 0 || llvm::hasUnrollTransformation(loop) != llvm::TM_Unspecified) {
      continue;
    }
    const llvm::BasicBlock* latch = loop->getLoopLatch();
    const bool counted =
        latch != nullptr && loop->isLoopExiting(latch) && evolution.scalars.getSmallConstantTripCount(loop, latch) > 0;
    const unsigned copies =
        std::bit_floor(std::min(size_budget / size, counted ? most_copies : most_copies_for_unknown_count));
    if (copies > 1) {
      llvm::addStringMetadataToLoop(loop, "llvm.loop.unroll.count", copies);
    }
  }
}

}  // namespace tandem::kernels
