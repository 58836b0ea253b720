#include "kernels/portable/rounds.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Local.h>

#include "kernels/emit.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

bool calls(const Instruction& instruction, Builtin builtin) {
  const std::optional<BuiltinCall> call = as_builtin_call(instruction);
  return call && call->builtin == builtin;
}

/// Whether it may differ within a work-group even if its operands do not. A load does not, unless it races.
bool varies_by_itself(const Instruction& instruction) {
  return isa<AllocaInst>(instruction) || instruction.isAtomic() || instruction.isVolatile() ||
         calls(instruction, Builtin::global_id) || calls(instruction, Builtin::local_id);
}

/// The blocks that some work-items of a group may run without the others.
DenseSet<const BasicBlock*> divergent_blocks(Function& kernel) {
  const PostDominatorTree post_dominators(kernel);
  DenseSet<const BasicBlock*> divergent;
  SetVector<const Value*> varying;
  varying.insert_range(make_pointer_range(make_filter_range(instructions(kernel), varies_by_itself)));
  const auto part_at = [&](const BasicBlock* branch) {
    const DomTreeNode* node = post_dominators.getNode(branch);
    const BasicBlock* meeting = node != nullptr && node->getIDom() != nullptr ? node->getIDom()->getBlock() : nullptr;
    SetVector<const BasicBlock*> reached(succ_begin(branch), succ_end(branch));
    for (std::size_t index = 0; index < reached.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
      const BasicBlock* block = reached[index];
      if (block == meeting) {
        varying.insert_range(make_pointer_range(block->phis()));
      } else {
        reached.insert_range(successors(block));
        if (divergent.insert(block).second) {
          varying.insert_range(make_pointer_range(*block));
        }
      }
    }
  };
  for (std::size_t index = 0; index < varying.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
    const auto* instruction = cast<Instruction>(varying[index]);
    varying.insert_range(instruction->users());
    if (instruction->isTerminator() && instruction->getNumSuccessors() > 1) {
      part_at(instruction->getParent());
    }
  }
  return divergent;
}

/// What the entry block computes is the same in every round, and so need not be carried from one to the next.
void hoist_invariants(Function& kernel) {
  const BasicBlock::iterator start = kernel.getEntryBlock().getTerminator()->getIterator();
  const auto is_ready = [&](const Value* operand) {
    const auto* source = dyn_cast<Instruction>(operand);
    return source == nullptr || source->getParent() == &kernel.getEntryBlock();
  };
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&kernel)) {
    for (Instruction& instruction : make_early_inc_range(*block)) {
      const auto* load = dyn_cast<LoadInst>(&instruction);
      const bool is_constant = !instruction.mayReadFromMemory() ||
                               (load != nullptr && load->getPointerAddressSpace() == address_space::constant);
      if (!block->isEntryBlock() && is_constant && all_of(instruction.operand_values(), is_ready) &&
          isSafeToSpeculativelyExecute(&instruction)) {
        instruction.dropUBImplyingAttrsAndMetadata();
        instruction.moveBefore(start);
      }
    }
  }
}

/// Rebuilds a kernel as a loop of rounds. Only the entry block's values may be used in other blocks.
class Rounds {
 public:
  explicit Rounds(Function& kernel)
      : kernel_(kernel),
        builder_(&kernel.getEntryBlock().front()),
        barrier_(declare_builtin(module(), Builtin::barrier)) {
    next_ = builder_.CreateAlloca(number());
    is_held_ = builder_.CreateAlloca(builder_.getInt1Ty());
  }

  void build(ArrayRef<CallInst*> sub_group_barriers, ArrayRef<CallInst*> group_barriers) {
    SmallVector<Instruction*> returns(
        make_pointer_range(make_filter_range(instructions(kernel_), IsaPred<ReturnInst>)));
    add_loop();
    for (CallInst* barrier : sub_group_barriers) {
      pause_at(*barrier, false);
    }
    for (CallInst* barrier : group_barriers) {
      pause_at(*barrier, true);
    }
    for (Instruction* end : returns) {
      end_round_at(*end, finished, false);
    }
  }

 private:
  static constexpr unsigned finished = 0;

  [[nodiscard]] Module& module() const { return *kernel_.getParent(); }
  [[nodiscard]] IntegerType* number() const { return Type::getInt32Ty(kernel_.getContext()); }
  [[nodiscard]] BasicBlock* new_block() const { return BasicBlock::Create(kernel_.getContext(), "", &kernel_); }

  GlobalVariable* new_flag() {
    auto* flag = new GlobalVariable(module(), number(), false, GlobalValue::InternalLinkage, UndefValue::get(number()),
                                    "last_round", nullptr, GlobalValue::NotThreadLocal, address_space::local);
    flag->setAlignment(Align(sizeof(std::uint32_t)));
    builder_.CreateStore(builder_.getInt32(0), flag);
    return flag;
  }

  void add_loop() {
    BasicBlock* entry = &kernel_.getEntryBlock();
    BasicBlock* start = entry->getSingleSuccessor();
    BasicBlock* top = new_block();
    BasicBlock* exit = new_block();
    vote_ = new_block();
    entry->getTerminator()->setSuccessor(0, top);
    builder_.SetInsertPoint(entry->getTerminator());
    last_running_ = new_flag();
    last_held_ = new_flag();
    builder_.CreateStore(builder_.getInt32(1), next_);
    builder_.CreateStore(builder_.getFalse(), is_held_);
    builder_.CreateCall(&barrier_);

    builder_.SetInsertPoint(top);
    round_ = builder_.CreatePHI(number(), 2);
    Value* was_held = builder_.CreateLoad(builder_.getInt1Ty(), is_held_);
    resume_ = builder_.CreateSwitch(
        builder_.CreateSelect(was_held, builder_.getInt32(finished), builder_.CreateLoad(number(), next_)), vote_);
    resume_->addCase(builder_.getInt32(1), start);

    builder_.SetInsertPoint(vote_);
    builder_.CreateCall(&barrier_);
    Value* some_run = builder_.CreateICmpEQ(builder_.CreateLoad(number(), last_running_), round_);
    // One that is held wrote the flag when it arrived, which was after the last release.
    PHINode* released = PHINode::Create(number(), 2, "", top->begin());
    Value* some_held = builder_.CreateICmpUGT(builder_.CreateLoad(number(), last_held_), released);
    builder_.CreateCall(&barrier_);
    builder_.CreateStore(builder_.CreateAnd(builder_.CreateLoad(builder_.getInt1Ty(), is_held_), some_run), is_held_);
    round_->addIncoming(builder_.getInt32(1), entry);
    round_->addIncoming(builder_.CreateAdd(round_, builder_.getInt32(1)), vote_);
    released->addIncoming(builder_.getInt32(0), entry);
    released->addIncoming(builder_.CreateSelect(some_run, released, round_), vote_);
    builder_.CreateCondBr(builder_.CreateOr(some_run, some_held), top, exit);
    IRBuilder<>(exit).CreateRetVoid();
  }

  void pause_at(CallInst& barrier, bool holds) {
    BasicBlock* before = barrier.getParent();
    const unsigned place = resume_->getNumCases() + 1;
    resume_->addCase(builder_.getInt32(place), before->getSingleSuccessor());
    builder_.SetInsertPoint(&barrier);
    builder_.CreateStore(round_, holds ? last_held_ : last_running_);
    barrier.eraseFromParent();
    end_round_at(*before->getTerminator(), place, holds);
  }

  void end_round_at(Instruction& terminator, unsigned next, bool holds) {
    builder_.SetInsertPoint(&terminator);
    builder_.CreateStore(builder_.getInt32(next), next_);
    builder_.CreateStore(builder_.getInt1(holds), is_held_);
    builder_.CreateBr(vote_);
    terminator.eraseFromParent();
  }

  Function& kernel_;
  IRBuilder<> builder_;
  Function& barrier_;
  // Each work-item's: where it goes on, and whether it waits for the whole group first.
  AllocaInst* next_ = nullptr;
  AllocaInst* is_held_ = nullptr;
  // The group's: the last rounds in which a work-item came to a sub-group's barrier, and to the group's.
  GlobalVariable* last_running_ = nullptr;
  GlobalVariable* last_held_ = nullptr;
  PHINode* round_ = nullptr;
  SwitchInst* resume_ = nullptr;
  BasicBlock* vote_ = nullptr;
};

/// Leaves no phi, and only the entry block's values in use outside their blocks.
void demote_to_stack(Function& kernel) {
  const auto leaves_block = [](const Instruction& value) {
    return !value.getParent()->isEntryBlock() && any_of(value.users(), [&](const User* user) {
      return isa<PHINode>(user) || cast<Instruction>(user)->getParent() != value.getParent();
    });
  };
  for (Instruction* value : to_vector(make_pointer_range(make_filter_range(instructions(kernel), leaves_block)))) {
    DemoteRegToStack(*value);
  }
  for (Instruction* phi : to_vector(make_pointer_range(make_filter_range(instructions(kernel), IsaPred<PHINode>)))) {
    DemotePHIToStack(cast<PHINode>(phi));
  }
}

void run_in_rounds(Function& kernel, ArrayRef<CallInst*> sub_group_barriers) {
  SmallVector<CallInst*> group_barriers;
  for (Instruction& instruction : instructions(kernel)) {
    if (calls(instruction, Builtin::barrier) && !is_contained(sub_group_barriers, &instruction)) {
      group_barriers.push_back(cast<CallInst>(&instruction));
    }
  }
  BasicBlock& entry = kernel.getEntryBlock();
  for (Instruction& instruction : make_early_inc_range(entry)) {
    if (isa<AllocaInst>(instruction)) {
      instruction.moveBefore(entry.begin());
    }
  }
  entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca());
  hoist_invariants(kernel);
  for (CallInst* barrier : concat<CallInst* const>(sub_group_barriers, group_barriers)) {
    barrier->getParent()->splitBasicBlock(barrier->getNextNode());
  }
  demote_to_stack(kernel);
  Rounds(kernel).build(sub_group_barriers, group_barriers);
  run_passes(*kernel.getParent(), "function(sroa,simplifycfg)", nullptr);
}

}  // namespace

void allow_partial_barriers(Function& kernel, ArrayRef<CallInst*> barriers) {
  const DenseSet<const BasicBlock*> divergent = divergent_blocks(kernel);
  if (any_of(barriers, [&](const CallInst* barrier) { return divergent.contains(barrier->getParent()); })) {
    run_in_rounds(kernel, barriers);
  }
}

}  // namespace tandem::kernels
