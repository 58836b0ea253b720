#include "kernels/cpu/unroll.hpp"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include "kernels/cpu/access_groups.hpp"
#include "kernels/cpu/prepare.hpp"
#include "kernels/portable/evolution.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr const char* no_remainder_unrolling = "llvm.loop.unroll.runtime.disable";
constexpr std::uint64_t max_register_array_bytes = 256;
constexpr std::uint64_t max_unrolled_instructions = 6000;
constexpr std::size_t max_row_walk_instructions = 80;

bool steps_through_small_array(const Loop& loop, ScalarEvolution& evolution) {
  return any_of(loop.blocks(), [&](BasicBlock* block) {
    return any_of(*block, [&](Instruction& instruction) {
      Value* pointer = getLoadStorePointerOperand(&instruction);
      const auto* array = pointer != nullptr ? dyn_cast<AllocaInst>(getUnderlyingObject(pointer)) : nullptr;
      if (array == nullptr || *array->getAllocationSize(array->getDataLayout()) > max_register_array_bytes) {
        return false;
      }
      return SCEVExprContains(evolution.getSCEV(pointer), [&](const SCEV* term) {
        return isa<SCEVAddRecExpr>(term) && cast<SCEVAddRecExpr>(term)->getLoop() == &loop;
      });
    });
  });
}

/// An upper bound, if the loop and those inside it were unrolled.
std::uint64_t unrolled_size(const Loop& loop, const LoopInfo& loops, ScalarEvolution& evolution) {
  std::uint64_t size = 0;
  for (const BasicBlock* block : loop.blocks()) {
    size += loops.getLoopFor(block) == &loop ? block->size() : 0;
  }
  for (const Loop* inner : loop) {
    size += unrolled_size(*inner, loops, evolution);
  }
  const unsigned trips = evolution.getSmallConstantMaxTripCount(&loop);
  return std::min(trips == 0 ? UINT32_MAX : size * trips, std::uint64_t{UINT32_MAX});
}

bool walks_along_row(Instruction& instruction, const Loop& loop, const Shapes& shapes, ScalarEvolution& evolution) {
  if (!isa<LoadInst>(instruction) || !is_plain_access(instruction)) {
    return false;
  }
  Value* pointer = getLoadStorePointerOperand(&instruction);
  const Shape shape = shapes.of(pointer);
  const auto* walk = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(pointer));
  if (walk == nullptr || walk->getLoop() != &loop ||
      (!shape.varying() && std::abs(shape.stride) <= access_bytes(instruction))) {
    return false;
  }
  const auto* step = dyn_cast<SCEVConstant>(walk->getStepRecurrence(evolution));
  return step != nullptr && step->getAPInt() == access_bytes(instruction);
}

}  // namespace

bool mark_private_array_loops(Function& kernel) {
  if (none_of(kernel.getEntryBlock(), IsaPred<AllocaInst>)) {
    return false;
  }
  normalise(*kernel.getParent());
  Flow flow(kernel);
  Evolution evolution(flow.function(), flow.dominators(), flow.loops());
  bool marked = false;
  for (Loop* loop : flow.loops().getLoopsInPreorder()) {
    const unsigned trips = evolution.scalars.getSmallConstantTripCount(loop);
    if (trips > 0 && steps_through_small_array(*loop, evolution.scalars) &&
        unrolled_size(*loop, flow.loops(), evolution.scalars) <= max_unrolled_instructions) {
      addStringMetadataToLoop(loop, "llvm.loop.unroll.count", trips);
      marked = true;
    }
  }
  return marked;
}

bool unroll_row_walks(Function& body) {
  Flow flow(body);
  if (flow.loops().empty()) {
    return false;
  }
  const Shapes shapes(flow, {});
  Evolution evolution(flow.function(), flow.dominators(), flow.loops());
  SmallVector<Loop*> walks;
  copy_if(flow.loops().getLoopsInPreorder(), std::back_inserter(walks), [&](const Loop* loop) {
    BasicBlock& block = *loop->getHeader();
    return loop->getNumBlocks() == 1 && block.size() <= max_row_walk_instructions && !shapes.diverges(loop) &&
           none_of(block, runs_per_work_item) &&
           any_of(block, [&](Instruction& each) { return walks_along_row(each, *loop, shapes, evolution.scalars); });
  });
  const TargetTransformInfo costs(body.getDataLayout());
  for (Loop* loop : walks) {
    UnrollLoopOptions options{};
    options.Count = max_run_fields;
    options.Runtime = evolution.scalars.getSmallConstantTripMultiple(loop) % max_run_fields != 0;
    options.AllowExpensiveTripCount = true;
    UnrollLoop(loop, options, &flow.loops(), &evolution.scalars, &flow.dominators(), &evolution.assumptions, &costs,
               nullptr, true);
  }
  return !walks.empty();
}

void keep_ragged_loops_rolled(Function& body) {
  Flow flow(body);
  const Shapes shapes = Shapes::across_group(flow);
  for (Loop* loop : flow.loops().getLoopsInPreorder()) {
    if (shapes.diverges(loop)) {
      addStringMetadataToLoop(loop, no_remainder_unrolling, 1);
    }
  }
}

void keep_outer_loops_rolled(Function& function) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (!loop->isInnermost()) {
      addStringMetadataToLoop(loop, no_remainder_unrolling, 1);
    }
  }
}

}  // namespace tandem::kernels::cpu
