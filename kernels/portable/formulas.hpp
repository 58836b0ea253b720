// A kernel's integers, pointers and control flow, put into the terms of scheduler/reach.hpp.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include "kernels/portable/term_table.hpp"

namespace tandem::kernels {

/// A term describes one work-item in the current round of each loop around the code that uses it. What a loop leaves
/// behind is unknown, as is all that comes from memory. The control flow must be reducible.
class FormulaBuilder {
 public:
  using Index = TermTable::Index;
  using Block = const llvm::BasicBlock*;

  /// The lanes of a pointer: how far it is from the argument that it was derived from, and that argument's place.
  static constexpr unsigned offset_lane = 0;
  static constexpr unsigned base_lane = 1;

  FormulaBuilder(llvm::Function& kernel, const llvm::DominatorTree& dominators, const llvm::LoopInfo& loops,
                 TermTable& terms);

  /// Whether there is no room for more terms, so that values not yet met are unknown.
  [[nodiscard]] bool full() const;

  /// An integer of up to 64 bits, or one lane of a vector of those or of a pointer, as code in `user` sees it.
  Index value(const llvm::Value* value, Block user, unsigned lane = 0);

  // In formulas_control.cpp.
  /// The condition under which the block runs.
  Index runs(Block block);
  /// The condition under which one of the blocks runs, if they lie in one loop, at most one of them runs in a round,
  /// and they are all the ways through some branch.
  std::optional<Index> one_runs(llvm::ArrayRef<Block> blocks);
  /// The term that counts the loop's rounds, unless the counters have run out.
  std::optional<Index> round_of(const llvm::Loop& loop);

 private:
  static constexpr unsigned deepest_recursion = 64;

  Index translate(const llvm::Instruction& instruction, unsigned lane);
  std::optional<Index> arithmetic(const llvm::Instruction& instruction, unsigned lane);
  std::optional<Index> intrinsic(const llvm::CallInst& call, unsigned lane);
  std::optional<Index> vector_lane(const llvm::Instruction& instruction, unsigned lane);
  std::optional<Index> comparison(const llvm::ICmpInst& compare, unsigned lane);
  std::optional<Index> absolute_address(const llvm::Value* pointer, Block user);
  std::optional<Index> displacement(const llvm::GetElementPtrInst& element);
  std::optional<Index> induction(const llvm::PHINode& phi, unsigned lane);
  std::optional<Index> step_from(const llvm::PHINode& phi, const llvm::Value* next, unsigned lane, unsigned depth);
  Index merge(const llvm::PHINode& phi, unsigned lane);

  [[nodiscard]] Block parent(Block block) const;
  [[nodiscard]] bool always_reaches(Block from, llvm::ArrayRef<Block> targets) const;
  Index entered(Block block);
  Index path(Block from, Block to, bool with_loops = false);
  Index edge(Block from, Block source, Block target, bool any_exit);
  Index taken(Block source, Block target);
  Index in_loop(const llvm::Loop& loop);
  Index unknown_condition(Block user);

  const llvm::DominatorTree& dominators_;
  const llvm::LoopInfo& loops_;
  TermTable& terms_;
  llvm::DenseMap<const llvm::Value*, std::int64_t> argument_offsets_;
  llvm::DenseMap<std::pair<const llvm::Value*, unsigned>, Index> values_;
  /// For a term that varies in a loop, and an outer loop or null: its last value.
  llvm::DenseMap<std::pair<Index, const llvm::Loop*>, Index> last_values_;
  llvm::DenseMap<Block, Index> entered_;
  llvm::DenseMap<const llvm::Loop*, Index> rounds_;
  llvm::DenseMap<const llvm::Loop*, Index> in_loop_;
  unsigned depth_ = 0;
};

}  // namespace tandem::kernels
