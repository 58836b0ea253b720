#include "kernels/gpu/unrolling.hpp"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include <algorithm>
#include <bit>

#include "kernels/emit.hpp"
#include "kernels/portable/evolution.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

constexpr unsigned most_short_rounds = 32;
constexpr unsigned most_short_instructions = 800;
constexpr unsigned most_instructions_for_array = 6000;
constexpr unsigned deepest_nest = 4;
/// Rounds that are left over run one by one, and an unknown count may be small.
constexpr unsigned most_copies_for_unknown_count = 4;

class Loops {
 public:
  explicit Loops(Function& function)
      : dominators_(function), loops_(dominators_), evolution_(function, dominators_, loops_) {}

  /// Outer ones first.
  [[nodiscard]] SmallVector<Loop*, 4> all() const { return loops_.getLoopsInPreorder(); }
  ScalarEvolution& scalars() { return evolution_.scalars; }

  /// 0 if unknown.
  unsigned rounds(const Loop& loop) {
    const BasicBlock* latch = loop.getLoopLatch();
    return latch != nullptr && loop.isLoopExiting(latch) ? scalars().getSmallConstantTripCount(&loop, latch) : 0;
  }

 private:
  DominatorTree dominators_;
  LoopInfo loops_;
  Evolution evolution_;
};

struct Body {
  unsigned instructions = 0;
  bool has_barrier = false;
  bool indexes_private_array = false;
};

Body body_of(const Loop& loop) {
  Body body;
  for (const BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      const auto* call = dyn_cast<CallBase>(&instruction);
      const Value* pointer = getLoadStorePointerOperand(&instruction);
      ++body.instructions;
      body.has_barrier |= call != nullptr && call->isConvergent();
      body.indexes_private_array |= pointer != nullptr && isa<AllocaInst>(getUnderlyingObject(pointer));
    }
  }
  return body;
}

bool has_pragma(const Loop& loop) { return hasUnrollTransformation(&loop) != TM_Unspecified; }

void request_copies(Loop& loop, unsigned copies) { addStringMetadataToLoop(&loop, "llvm.loop.unroll.count", copies); }

/// Of each nest, only the innermost loop that qualifies. False if there is none.
bool request_flattening(Function& function) {
  Loops loops(function);
  SmallVector<const Loop*> chosen;
  const SmallVector<Loop*, 4> all = loops.all();
  for (Loop* loop : reverse(all)) {
    const std::uint64_t rounds = loops.rounds(*loop);
    const Body body = body_of(*loop);
    const bool is_short =
        loop->isInnermost() && rounds <= most_short_rounds && rounds * body.instructions <= most_short_instructions;
    const bool frees_array = body.indexes_private_array && rounds * body.instructions <= most_instructions_for_array &&
                             all_of(*loop, [&](const Loop* inner) { return loops.rounds(*inner) == 0; });
    if (rounds > 0 && (is_short || frees_array) && !has_pragma(*loop) &&
        none_of(chosen, [&](const Loop* inner) { return loop->contains(inner); })) {
      request_copies(*loop, rounds);
      chosen.push_back(loop);
    }
  }
  return !chosen.empty();
}

/// Prefers a number that leaves no rounds over, and that keeps wide loads aligned.
unsigned copies_for(unsigned rounds, unsigned most) {
  if (rounds == 0) {
    return std::bit_floor(std::min(most, most_copies_for_unknown_count));
  }
  for (const unsigned multiple : {4, 1}) {
    for (unsigned copies = most / multiple * multiple; 2 * copies > most; copies -= multiple) {
      if (rounds % copies == 0) {
        return copies;
      }
    }
  }
  return std::bit_floor(most);
}

void load_ahead(Loop& loop, ScalarEvolution& scalars) {
  BasicBlock* body = loop.getHeader();
  BasicBlock* before = loop.getLoopPreheader();
  const SCEV* last_round = scalars.getBackedgeTakenCount(&loop);
  SCEVExpander expander(scalars, "ahead");
  if (loop.getNumBlocks() != 1 || before == nullptr || isa<SCEVCouldNotCompute>(last_round) ||
      !expander.isSafeToExpandAt(last_round, before->getTerminator())) {
    return;
  }
  SmallVector<std::pair<LoadInst*, const SCEVAddRecExpr*>> walks;
  for (Instruction& instruction : *body) {
    auto* load = dyn_cast<LoadInst>(&instruction);
    if (load == nullptr || !load->hasMetadata(LLVMContext::MD_invariant_load)) {
      continue;
    }
    const auto* walk = dyn_cast<SCEVAddRecExpr>(scalars.getSCEV(load->getPointerOperand()));
    if (walk != nullptr && walk->getLoop() == &loop && isa<SCEVConstant>(walk->getStepRecurrence(scalars)) &&
        expander.isSafeToExpandAt(walk->getStart(), before->getTerminator())) {
      walks.emplace_back(load, walk);
    }
  }

  // The last round loads its own data again, since what lies beyond may not exist.
  IRBuilder<> first(before->getTerminator());
  IRBuilder<> next(body, body->getFirstNonPHIIt());
  Value* last = expander.expandCodeFor(last_round, last_round->getType(), before->getTerminator());
  const auto carry = [&](Value* initial) {
    PHINode* phi = PHINode::Create(initial->getType(), 2, "", body->begin());
    phi->addIncoming(initial, before);
    return phi;
  };
  PHINode* round = carry(Constant::getNullValue(last->getType()));
  Value* following = next.CreateAdd(round, ConstantInt::get(last->getType(), 1));
  round->addIncoming(following, body);
  Value* ahead =
      next.CreateZExtOrTrunc(next.CreateBinaryIntrinsic(Intrinsic::umin, following, last), next.getInt64Ty());
  for (const auto& [load, walk] : walks) {
    const auto load_from = [&](IRBuilder<>& builder, Value* pointer) {
      Instruction* copy = builder.Insert(load->clone());
      copy->setMetadata(LLVMContext::MD_noundef, nullptr);
      copy->setOperand(LoadInst::getPointerOperandIndex(), pointer);
      return copy;
    };
    Value* start = expander.expandCodeFor(walk->getStart(), load->getPointerOperandType(), before->getTerminator());
    Value* step = cast<SCEVConstant>(walk->getStepRecurrence(scalars))->getValue();
    // InstCombine would turn a phi of two loads back into one load.
    PHINode* value = carry(first.CreateFreeze(load_from(first, start)));
    value->addIncoming(load_from(next, next.CreatePtrAdd(start, next.CreateMul(ahead, step))), body);
    load->replaceAllUsesWith(value);
  }
}

}  // namespace

void flatten_short_loops(Module& module) {
  const std::string simplify =
      "sroa,early-cse<memssa>,instcombine,correlated-propagation,simplifycfg,loop-mssa(loop-rotate)";
  run_passes(module, "function(" + simplify + ")", nullptr);
  for (unsigned depth = 0; depth < deepest_nest; ++depth) {
    if (count_if(module, [](Function& function) { return !function.empty() && request_flattening(function); }) == 0) {
      return;
    }
    run_passes(module,
               "function(loop-unroll<O2;no-partial;no-runtime;no-upperbound;no-peeling>,instcombine," + simplify + ")",
               nullptr);
  }
}

void request_unrolling(Function& kernel, unsigned most_copies, unsigned most_instructions) {
  Loops loops(kernel);
  for (Loop* loop : loops.all()) {
    const Body body = body_of(*loop);
    if (!loop->isInnermost() || body.has_barrier || has_pragma(*loop)) {
      continue;
    }
    const unsigned most = std::clamp(most_instructions / body.instructions, 1U, most_copies);
    if (const unsigned copies = copies_for(loops.rounds(*loop), most); copies > 1 || most_copies == 1) {
      request_copies(*loop, copies);
    }
  }
}

void load_ahead(Function& kernel) {
  Loops loops(kernel);
  for (Loop* loop : loops.all()) {
    load_ahead(*loop, loops.scalars());
  }
}

}  // namespace tandem::kernels
