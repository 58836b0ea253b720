#include "kernels/gpu/jam.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <deque>
#include <map>

#include "kernels/gpu/layout.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

constexpr RemapFlags keep_unmapped = RemapFlags(unsigned{RF_IgnoreMissingLocals} | unsigned{RF_NoModuleLevelChanges});

void unify_exits(Function& function) {
  BasicBlock* exit = BasicBlock::Create(function.getContext(), "exit", &function);
  for (BasicBlock& block : function) {
    if (&block != exit && succ_empty(&block)) {
      ReplaceInstWithInst(block.getTerminator(), BranchInst::Create(exit));
    }
  }
  ReturnInst::Create(function.getContext(), exit);
}

/// Afterwards no value but a variable's address is used outside its block, so blocks can be copied and rewired freely.
void keep_values_in_variables(Function& function) {
  SplitAllCriticalEdges(function);
  SmallVector<Instruction*> crossing;
  SmallVector<PHINode*> phis;
  for (Instruction& instruction : instructions(function)) {
    const auto is_elsewhere = [&](const User* user) {
      return isa<PHINode>(user) || cast<Instruction>(user)->getParent() != instruction.getParent();
    };
    if (!isa<AllocaInst>(instruction) && any_of(instruction.users(), is_elsewhere)) {
      crossing.push_back(&instruction);
    }
    if (auto* phi = dyn_cast<PHINode>(&instruction)) {
      phis.push_back(phi);
    }
  }
  for (Instruction* instruction : crossing) {
    DemoteRegToStack(*instruction);
  }
  for (PHINode* phi : phis) {
    DemotePHIToStack(phi);
  }
}

SmallVector<AllocaInst*> variables_of(Function& function) {
  SmallVector<AllocaInst*> variables;
  for (Instruction& instruction : function.getEntryBlock()) {
    if (auto* variable = dyn_cast<AllocaInst>(&instruction)) {
      variables.push_back(variable);
    }
  }
  return variables;
}

void keep_values_in_registers(Function& function) {
  SmallVector<AllocaInst*> variables = variables_of(function);
  erase_if(variables, [](const AllocaInst* variable) { return !isAllocaPromotable(variable); });
  DominatorTree dominators(function);
  PromoteMemToReg(variables, dominators);
}

/// What lies between a branch on which neighbours may disagree and the block where they meet again.
struct Fork {
  SetVector<BasicBlock*> blocks;
  BasicBlock* join = nullptr;
};

SetVector<BasicBlock*> blocks_between(BasicBlock* start, BasicBlock* join) {
  if (join == nullptr) {
    throw UnsuitableLayout("a work-item may never end");
  }
  SetVector<BasicBlock*> blocks;
  for (std::size_t next = 0; next <= blocks.size(); ++next) {
    for (BasicBlock* successor : successors(next == 0 ? start : blocks[next - 1])) {
      if (successor != join) {
        blocks.insert(successor);
      }
    }
  }
  return blocks;
}

class Jammer {
 public:
  Jammer(Argument& id, unsigned count, Neighbours neighbours)
      : function_(*id.getParent()), id_(id), neighbours_(neighbours), copies_(count) {}

  void run(unsigned step) && {
    SmallVector<Constant*> local_variables;
    for (GlobalVariable& variable : function_.getParent()->globals()) {
      if (neighbours_ == Neighbours::groups && variable.getAddressSpace() == address_space::local) {
        local_variables.push_back(&variable);
      }
    }
    convertUsersOfConstantsToInstructions(local_variables, &function_);
    const SmallVector<AllocaInst*> private_variables = variables_of(function_);
    removeUnreachableBlocks(function_);
    unify_exits(function_);
    keep_values_in_variables(function_);

    SmallVector<Value*> seeds{&id_};
    append_range(seeds, local_variables);
    append_range(seeds, private_variables);
    find_varying(seeds);
    copy_seeds(step, local_variables);

    // Forks are copied first, while every block is still one work-item's.
    const SetVector<BasicBlock*> shared = shared_blocks();
    std::map<BasicBlock*, SmallVector<Instruction*>> turns;
    for (BasicBlock* block : shared) {
      if (forks_.contains(block)) {
        turns[block] = copy_fork(*block);
      }
    }
    for (BasicBlock* block : shared) {
      interleave(*block);
    }
    for (const auto& [block, branches] : turns) {
      for (auto [branch, copy] : zip(branches, copies_)) {
        RemapInstruction(branch, copy, keep_unmapped);
      }
      ReplaceInstWithInst(block->getTerminator(), BranchInst::Create(branches.front()->getParent()));
    }
    EliminateUnreachableBlocks(function_);
    keep_values_in_registers(function_);
  }

 private:
  void mark(Value* value) {
    if (varying_.insert(value).second) {
      unvisited_.push_back(value);
    }
  }

  void find_varying(ArrayRef<Value*> seeds) {
    const DominatorTree dominators(function_);
    const PostDominatorTree post_dominators(function_);
    for (Value* seed : seeds) {
      mark(seed);
    }
    for (Instruction& instruction : instructions(function_)) {
      if (isa<AtomicRMWInst>(instruction)) {
        mark(&instruction);
      }
    }
    while (!unvisited_.empty()) {
      Value* value = unvisited_.pop_back_val();
      for (User* user : value->users()) {
        if (auto* instruction = dyn_cast<Instruction>(user); instruction && instruction->getFunction() == &function_) {
          mark(instruction);
        }
      }
      if (auto* store = dyn_cast<StoreInst>(value); store != nullptr && isa<AllocaInst>(store->getPointerOperand())) {
        mark(store->getPointerOperand());
      }
      if (auto* branch = dyn_cast<Instruction>(value);
          branch != nullptr && branch->isTerminator() && branch->getNumSuccessors() > 1) {
        add_fork(branch->getParent(), dominators, post_dominators);
      }
    }
  }

  /// A fork within a loop that it can leave starts before that loop, since its copies would otherwise have two entries.
  void add_fork(BasicBlock* start, const DominatorTree& dominators, const PostDominatorTree& post_dominators) {
    DomTreeNode* join = post_dominators.getNode(start)->getIDom();
    SetVector<BasicBlock*> blocks = blocks_between(start, join->getBlock());
    while (blocks.contains(start) || forks_.contains(start)) {
      if (blocks.contains(start)) {
        start = dominators.getNode(start)->getIDom()->getBlock();
      }
      const auto earlier = forks_.extract(start);
      const DomTreeNode* other =
          earlier ? post_dominators.getNode(earlier.mapped().join) : post_dominators.getNode(start)->getIDom();
      while (!post_dominators.dominates(join, other)) {
        join = join->getIDom();
      }
      blocks = blocks_between(start, join->getBlock());
    }
    for (BasicBlock* block : blocks) {
      for (Instruction& instruction : *block) {
        const auto builtin = as_builtin_call(instruction);
        if (neighbours_ == Neighbours::work_items && builtin && builtin->builtin == Builtin::barrier) {
          throw UnsuitableLayout("work-items might not all reach a barrier");
        }
        mark(&instruction);
      }
    }
    forks_[start] = {std::move(blocks), join->getBlock()};
  }

  void copy_seeds(unsigned step, ArrayRef<Constant*> local_variables) {
    const SmallVector<AllocaInst*> variables = variables_of(function_);
    BasicBlock& entry = function_.getEntryBlock();
    IRBuilder<> builder(&entry, entry.begin());
    for (unsigned index = 1; index < copies_.size(); ++index) {
      ValueToValueMapTy& copy = copies_[index];
      for (AllocaInst* variable : variables) {
        if (varying_.contains(variable)) {
          copy[variable] = builder.Insert(variable->clone());
        }
      }
      copy[&id_] = builder.CreateAdd(&id_, builder.getInt32(index * step), "", true, true);
      for (Constant* constant : local_variables) {
        auto* variable = cast<GlobalVariable>(constant);
        auto* own = new GlobalVariable(*variable->getParent(), variable->getValueType(), false,
                                       GlobalValue::InternalLinkage, PoisonValue::get(variable->getValueType()),
                                       "local", nullptr, GlobalValue::NotThreadLocal, address_space::local);
        own->setAlignment(variable->getAlign());
        copy[variable] = own;
      }
    }
  }

  /// Those that the neighbours run together.
  SetVector<BasicBlock*> shared_blocks() {
    SetVector<BasicBlock*> shared;
    shared.insert(&function_.getEntryBlock());
    for (std::size_t index = 0; index < shared.size(); ++index) {
      if (const auto fork = forks_.find(shared[index]); fork != forks_.end()) {
        shared.insert(fork->second.join);
      } else if (Instruction* branch = shared[index]->getTerminator();
                 branch->getNumSuccessors() > 1 && varying_.contains(branch)) {
        throw UnsuitableLayout("neighbours would meet again within a loop that they leave apart");
      } else {
        shared.insert_range(successors(shared[index]));
      }
    }
    return shared;
  }

  /// Gives each neighbour the fork's blocks, which lead on to the next neighbour's. Returns the branch with which each
  /// starts, still on the first neighbour's condition.
  SmallVector<Instruction*> copy_fork(BasicBlock& start) {
    const Fork& fork = forks_.at(&start);
    SmallVector<Instruction*> branches(copies_.size());
    BasicBlock* next = fork.join;
    for (std::size_t index = copies_.size(); index-- > 0;) {
      ValueToValueMapTy values;
      values.insert(copies_[index].begin(), copies_[index].end());
      values[fork.join] = next;
      SmallVector<BasicBlock*> blocks;
      for (BasicBlock* block : fork.blocks) {
        values[block] = blocks.emplace_back(CloneBasicBlock(block, values, "", &function_));
      }
      remapInstructionsInBlocks(blocks, values);
      next = BasicBlock::Create(function_.getContext(), "turn", &function_);
      Instruction* branch = branches[index] = start.getTerminator()->clone();
      branch->insertInto(next, next->end());
      for (unsigned way = 0; way < branch->getNumSuccessors(); ++way) {
        branch->setSuccessor(way, cast<BasicBlock>(values[branch->getSuccessor(way)]));
      }
    }
    return branches;
  }

  void interleave(BasicBlock& block) {
    for (Instruction& instruction : make_early_inc_range(block)) {
      if (!varying_.contains(&instruction) || instruction.isTerminator() || isa<AllocaInst>(instruction)) {
        continue;
      }
      const BasicBlock::iterator after = std::next(instruction.getIterator());
      for (ValueToValueMapTy& copy : drop_begin(copies_)) {
        Instruction* repeated = instruction.clone();
        repeated->insertBefore(after);
        RemapInstruction(repeated, copy, keep_unmapped);
        copy[&instruction] = repeated;
      }
    }
  }

  Function& function_;
  Argument& id_;
  Neighbours neighbours_;
  /// What stands for each varying value in each neighbour. The first keeps the originals.
  std::deque<ValueToValueMapTy> copies_;
  SmallPtrSet<Value*, 32> varying_;
  SmallVector<Value*> unvisited_;
  std::map<BasicBlock*, Fork> forks_;
};

}  // namespace

bool can_jam(const Function& kernel) {
  return none_of(instructions(kernel), [](const Instruction& instruction) {
    const bool reads_atomically = instruction.isAtomic() && !instruction.use_empty();
    return reads_atomically || instruction.isVolatile();
  });
}

void jam(Argument& id, unsigned count, unsigned step, Neighbours neighbours) {
  if (count > 1) {
    Jammer(id, count, neighbours).run(step);
  }
}

}  // namespace tandem::kernels
