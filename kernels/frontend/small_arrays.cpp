#include "kernels/frontend/small_arrays.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include "kernels/portable/evolution.hpp"

namespace tandem::kernels {
namespace {

/// A loop over 16 elements that tests first enters its header 17 times.
constexpr unsigned max_trips = 17;
constexpr std::size_t max_unrolled_instructions = 400;

bool points_into_alloca(const llvm::Value* pointer) {
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(pointer, objects);
  return llvm::all_of(objects, llvm::IsaPred<llvm::AllocaInst>);
}

bool is_worth_unrolling(const llvm::Loop& loop, llvm::ScalarEvolution& evolution) {
  bool steps_through_alloca = false;
  std::size_t instructions = 0;
  for (const llvm::BasicBlock* block : loop.blocks()) {
    instructions += block->size();
    for (const llvm::Instruction& instruction : *block) {
      if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction); call != nullptr && call->isConvergent()) {
        return false;
      }
      steps_through_alloca |= llvm::isa<llvm::GetElementPtrInst>(instruction) &&
                              !loop.hasLoopInvariantOperands(&instruction) && points_into_alloca(&instruction);
    }
  }
  const unsigned trips = steps_through_alloca ? evolution.getSmallConstantTripCount(&loop) : 0;
  return trips > 0 && trips <= max_trips && trips * instructions <= max_unrolled_instructions;
}

}  // namespace

bool unroll_small_array_loops(llvm::Function& kernel) {
  llvm::DominatorTree dominators(kernel);
  llvm::LoopInfo loops(dominators);
  Evolution analyses(kernel, dominators, loops);
  llvm::ScalarEvolution& evolution = analyses.scalars;
  const llvm::TargetTransformInfo costs(kernel.getDataLayout());

  std::vector<llvm::Loop*> innermost;
  llvm::copy_if(loops.getLoopsInPreorder(), std::back_inserter(innermost), std::mem_fn(&llvm::Loop::isInnermost));
  bool changed = false;
  for (llvm::Loop* loop : innermost) {
    if (!is_worth_unrolling(*loop, evolution)) {
      continue;
    }
    llvm::simplifyLoop(loop, &dominators, &loops, &evolution, &analyses.assumptions, nullptr, /*PreserveLCSSA=*/false);
    llvm::formLCSSARecursively(*loop->getOutermostLoop(), dominators, &loops, &evolution);
    llvm::UnrollLoopOptions options{};
    options.Count = evolution.getSmallConstantTripCount(loop);
    changed |= options.Count > 0 &&
               llvm::UnrollLoop(loop, options, &loops, &evolution, &dominators, &analyses.assumptions, &costs, nullptr,
                                /*PreserveLCSSA=*/true) == llvm::LoopUnrollResult::FullyUnrolled;
  }
  return changed;
}

}  // namespace tandem::kernels
