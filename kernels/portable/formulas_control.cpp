// The part of FormulaBuilder that says when code runs. Within one round of a loop, each inner loop counts as a single
// block that is always left in the end.
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/Support/SaveAndRestore.h>

#include "kernels/portable/formulas.hpp"
#include "scheduler/pattern.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;
using Block = FormulaBuilder::Block;
using Index = FormulaBuilder::Index;
using Kind = TermTable::Kind;

constexpr unsigned most_cases = 16;

bool ends_round(const Loop* loop, Block next) {
  return loop != nullptr && (next == loop->getHeader() || !loop->contains(next));
}

/// Whether `wanted` holds for a block that can follow `from` in the same round, or for null if the round can end. The
/// search does not pass the blocks in `stops`.
bool can_reach(Block from, const Loop* loop, ArrayRef<Block> stops, function_ref<bool(Block)> wanted) {
  SmallVector<Block> pending{from};
  SmallPtrSet<Block, 16> seen;
  while (!pending.empty()) {
    const Block block = pending.pop_back_val();
    if (succ_empty(block) && wanted(nullptr)) {
      return true;
    }
    for (const Block next : successors(block)) {
      if (wanted(ends_round(loop, next) ? nullptr : next)) {
        return true;
      }
      if (!ends_round(loop, next) && !is_contained(stops, next) && seen.insert(next).second) {
        pending.push_back(next);
      }
    }
  }
  return false;
}

}  // namespace

/// The nearest dominator that lies in no loop which has been left on the way to the block.
Block FormulaBuilder::parent(Block block) const {
  const DomTreeNode* node = dominators_.getNode(block)->getIDom();
  while (loops_.getLoopFor(node->getBlock()) != nullptr && !loops_.getLoopFor(node->getBlock())->contains(block)) {
    node = node->getIDom();
  }
  return node->getBlock();
}

bool FormulaBuilder::always_reaches(Block from, ArrayRef<Block> targets) const {
  return !can_reach(from, loops_.getLoopFor(from), targets, [](Block block) { return block == nullptr; });
}

Index FormulaBuilder::unknown_condition(Block user) { return terms_.unknown(1, loops_.getLoopFor(user)); }

Index FormulaBuilder::runs(Block block) {
  return dominators_.isReachableFromEntry(block) ? path(dominators_.getRoot(), block, true) : terms_.truth(false);
}

std::optional<Index> FormulaBuilder::one_runs(ArrayRef<Block> blocks) {
  const Loop* loop = loops_.getLoopFor(blocks.front());
  Block fork = blocks.front();
  for (const Block block : blocks) {
    if (!dominators_.isReachableFromEntry(block) || loops_.getLoopFor(block) != loop || count(blocks, block) > 1 ||
        can_reach(block, loop, {}, [&](Block later) { return is_contained(blocks, later); })) {
      return std::nullopt;
    }
    fork = dominators_.findNearestCommonDominator(fork, block);
  }
  return loops_.getLoopFor(fork) == loop && always_reaches(fork, blocks) ? std::optional(runs(fork)) : std::nullopt;
}

/// Given that `from` runs, which is among the block's parents.
Index FormulaBuilder::path(Block from, Block to, bool with_loops) {
  SmallVector<Block> blocks;
  for (Block block = to; block != from; block = parent(block)) {
    blocks.push_back(block);
  }
  Index condition = terms_.truth(true);
  for (const Block block : reverse(blocks)) {
    condition = terms_.both(condition, entered(block));
    if (with_loops && loops_.isLoopHeader(block)) {
      condition = terms_.both(condition, in_loop(*loops_.getLoopFor(block)));
    }
  }
  return condition;
}

/// Given that its parent runs. For the header of a loop, this is about the first round.
Index FormulaBuilder::entered(Block block) {
  if (const auto found = entered_.find(block); found != entered_.end()) {
    return found->second;
  }
  const SaveAndRestore deeper(depth_, depth_ + 1);
  const Block from = parent(block);
  Index condition = terms_.truth(false);
  if (always_reaches(from, block)) {
    condition = terms_.truth(true);
  } else if (depth_ > deepest_recursion || full()) {
    condition = unknown_condition(from);
  } else {
    for (const Block source : predecessors(block)) {
      if (dominators_.isReachableFromEntry(source) && !dominators_.dominates(block, source)) {
        condition = terms_.either(condition, edge(from, source, block, true));
      }
    }
  }
  return entered_[block] = condition;
}

/// That control passes from `source` to `target`, given that `from` runs. With `any_exit`, an edge that leaves a loop
/// may stand for all that lead from that loop to `target`.
Index FormulaBuilder::edge(Block from, Block source, Block target, bool any_exit) {
  const Loop* left = nullptr;
  for (const Loop* loop = loops_.getLoopFor(source); loop != nullptr && !loop->contains(target);
       loop = loop->getParentLoop()) {
    left = loop;
  }
  const Index reached = path(from, left != nullptr ? left->getHeader() : source);
  if (left == nullptr) {
    return terms_.both(reached, taken(source, target));
  }
  const bool is_only_way = left->getUniqueExitBlock() == target && (any_exit || left->getExitingBlock() == source);
  return is_only_way ? reached : terms_.both(reached, unknown_condition(from));
}

Index FormulaBuilder::taken(Block source, Block target) {
  if (source->getUniqueSuccessor() == target) {
    return terms_.truth(true);
  }
  if (const auto* branch = dyn_cast<BranchInst>(source->getTerminator())) {
    const Index condition = value(branch->getCondition(), source);
    return branch->getSuccessor(0) == target ? condition : terms_.negate(condition);
  }
  const auto* choice = dyn_cast<SwitchInst>(source->getTerminator());
  if (choice == nullptr || choice->getNumCases() > most_cases ||
      choice->getCondition()->getType()->getIntegerBitWidth() > 64) {
    return unknown_condition(source);
  }
  const bool by_default = choice->getDefaultDest() == target;
  const Index chooser = value(choice->getCondition(), source);
  Index listed = terms_.truth(false);
  for (const auto& each : choice->cases()) {
    if ((each.getCaseSuccessor() == target) != by_default) {
      listed = terms_.either(listed, terms_.compare(Kind::equal, chooser, value(each.getCaseValue(), source)));
    }
  }
  return by_default ? terms_.negate(listed) : listed;
}

std::optional<Index> FormulaBuilder::round_of(const Loop& loop) {
  if (const auto found = rounds_.find(&loop); found != rounds_.end()) {
    return found->second;
  }
  const std::uint32_t counter = scheduler::Stride::first_loop + rounds_.size();
  if (counter == scheduler::counter_count) {
    return std::nullopt;
  }
  return rounds_[&loop] = terms_.round(counter, loop);
}

Index FormulaBuilder::in_loop(const Loop& loop) {
  if (const auto found = in_loop_.find(&loop); found != in_loop_.end()) {
    return found->second;
  }
  const Block header = loop.getHeader();
  const std::optional<Index> round = round_of(loop);
  if (!round) {
    return unknown_condition(header);
  }
  Index continues = terms_.truth(false);
  for (const Block latch : predecessors(header)) {
    if (loop.contains(latch)) {
      continues = terms_.either(continues, edge(header, latch, header, true));
    }
  }
  const Index term = terms_.add({Kind::in_loop, 1, *round, continues, terms_.a_round_earlier(continues, *round)});
  return in_loop_[&loop] = term;
}

}  // namespace tandem::kernels
