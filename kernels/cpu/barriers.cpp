#include "kernels/cpu/barriers.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SmallBitVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/private_arrays.hpp"
#include "kernels/cpu/shapes.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr unsigned max_recomputed_index_steps = 32;
constexpr unsigned max_recomputed_data_steps = 3;

/// For each value that lives across a barrier, across which.
using Liveness = MapVector<Instruction*, SmallBitVector>;

/// Where values wait at barriers. Values that never wait at the same barrier can share one.
struct Store {
  Type* type;
  bool uniform;
  SmallBitVector barriers;
  std::uint64_t offset = 0;
};

/// Where a use reads its value: a phi does so at the end of the block that it comes from.
Instruction* reading_point(const Use& use) {
  auto* user = cast<Instruction>(use.getUser());
  auto* phi = dyn_cast<PHINode>(user);
  return phi != nullptr ? phi->getIncomingBlock(use)->getTerminator() : user;
}

class Splitter {
 public:
  Splitter(Function& body, SlotMemory& memory) : body_(body), memory_(memory) {}

  Regions split(ArrayRef<Instruction*> barriers, bool economise) {
    {
      const Flow flow(body_);
      const Shapes shapes = Shapes::across_group(flow);
      if (!economise ||
          any_of(barriers, [&](Instruction* barrier) { return shapes.is_masked(barrier->getParent()); })) {
        waiting_at_ = memory_.reserve(sizeof(std::uint32_t), sizeof(std::uint32_t));
      }
      for (Instruction& instruction : instructions(body_)) {
        if (economise && shapes.of(&instruction).uniform()) {
          uniform_.insert(&instruction);
        }
      }
    }
    for (Instruction* barrier : barriers) {
      resumptions_.push_back(barrier->getParent()->splitBasicBlock(barrier, "resume"));
      barrier->eraseFromParent();
    }
    if (economise) {
      for (const auto& [value, across] : liveness()) {
        recompute_at_uses(*value);
      }
    }
    const Liveness live = liveness();
    assign_stores(live);
    save_and_restore(live);
    for (unsigned index = 0; index <= resumptions_.size(); ++index) {
      regions_.list.push_back(extract_region(index));
    }
    body_.eraseFromParent();
    return regions_;
  }

 private:
  Liveness liveness() {
    Liveness live;
    for (Instruction& value : instructions(body_)) {
      SmallSetVector<BasicBlock*, 16> live_in;
      const auto reach = [&](BasicBlock* block) { return block != value.getParent() && live_in.insert(block); };
      for (const Use& use : value.uses()) {
        reach(reading_point(use)->getParent());
      }
      for (std::size_t index = 0; index < live_in.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
        for_each(predecessors(live_in[index]), reach);
      }
      for (auto [barrier, resumption] : enumerate(resumptions_)) {
        if (live_in.contains(resumption)) {
          live.try_emplace(&value, resumptions_.size()).first->second.set(barrier);
        }
      }
    }
    return live;
  }

  /// Lists, operands first, the steps from ids and shared values to `value`. False if there is no short such list.
  bool collect_steps(Value* value, SmallSetVector<Instruction*, 8>& steps, unsigned& budget) {
    auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || uniform_.contains(instruction) || steps.contains(instruction)) {
      return true;
    }
    if (budget == 0 || isa<PHINode>(instruction) || instruction->mayReadOrWriteMemory() ||
        instruction->mayHaveSideEffects()) {
      return false;
    }
    --budget;
    return all_of(instruction->operands(), [&](Value* operand) { return collect_steps(operand, steps, budget); }) &&
           steps.insert(instruction);
  }

  void recompute_at_uses(Instruction& value) {
    SmallSetVector<Instruction*, 8> steps;
    unsigned budget = value.getType()->isIntOrPtrTy() ? max_recomputed_index_steps : max_recomputed_data_steps;
    if (uniform_.contains(&value) || !collect_steps(&value, steps, budget)) {
      return;
    }
    for (Use& use : make_early_inc_range(value.uses())) {
      if (reading_point(use)->getParent() == value.getParent()) {
        continue;
      }
      Builder builder(reading_point(use));
      SmallDenseMap<Value*, Value*> copies;
      for (Instruction* step : steps) {
        Value* copy = emit_copy(builder, *step, [&](Value* operand) { return copies.lookup_or(operand, operand); });
        copies[step] = copy;
      }
      use.set(copies[&value]);
    }
  }

  /// A phi shares the store of its incoming values where it can, which saves a copy in each round of a loop.
  void assign_stores(const Liveness& live) {
    for (const auto& [value, across] : live) {
      const bool uniform = uniform_.contains(value);
      SmallVector<Value*> relatives;
      copy_if(value->users(), std::back_inserter(relatives), IsaPred<PHINode>);
      if (isa<PHINode>(value)) {
        append_range(relatives, value->operand_values());
      }
      const auto* partner = find_if(relatives, [&](Value* relative) {
        const auto found = store_of_.find(relative);
        return found != store_of_.end() && stores_[found->second].uniform == uniform &&
               !stores_[found->second].barriers.anyCommon(across);
      });
      const unsigned index = partner != relatives.end() ? store_of_[*partner] : stores_.size();
      store_of_[value] = index;
      if (index < stores_.size()) {
        stores_[index].barriers |= across;
        continue;
      }
      Type* type = value->getType()->isIntegerTy(1) ? Type::getInt8Ty(body_.getContext()) : value->getType();
      const std::uint64_t bytes = body_.getDataLayout().getTypeAllocSize(type);
      stores_.push_back({type, uniform, across,
                         uniform ? std::exchange(regions_.uniform_bytes, regions_.uniform_bytes + alignTo(bytes, 8))
                                 : memory_.reserve(bytes, PowerOf2Ceil(bytes))});
    }
  }

  Value* address(Builder& builder, const Store& store, Parameter uniforms) {
    Value* offset = builder.getInt64(store.offset);
    return store.uniform ? builder.CreatePtrAdd(parameter(body_, uniforms), offset)
                         : slot_address(builder, offset, body_.getDataLayout().getTypeAllocSize(store.type));
  }

  /// The values go through stack slots, so that each region can be cut out and put back into SSA form on its own.
  void save_and_restore(const Liveness& live) {
    for (const auto& [value, across] : live) {
      const unsigned index = store_of_[value];
      const Store& store = stores_[index];
      Type* type = value->getType();
      AllocaInst* variable = DemoteRegToStack(*value);
      for (const unsigned barrier : across.set_bits()) {
        Builder builder(resumptions_[barrier]->getSinglePredecessor()->getTerminator());
        Value* current = builder.CreateZExt(builder.CreateLoad(type, variable), store.type);
        saves_[barrier].emplace_back(
            builder.CreateAlignedStore(current, address(builder, store, Parameter::uniforms_out), Align(1)), index);
        builder.SetInsertPoint(resumptions_[barrier]->getFirstInsertionPt());
        LoadInst* restored =
            builder.CreateAlignedLoad(store.type, address(builder, store, Parameter::uniforms_in), Align(1));
        restores_[{barrier, index}] = restored;
        builder.CreateStore(builder.CreateTrunc(restored, type), variable);
      }
    }
  }

  Value* waiting_address(Builder& builder) {
    return slot_address(builder, builder.getInt64(*waiting_at_), sizeof(std::uint32_t));
  }

  /// Ends a work-item's part of a region. Region 0 follows no barrier, so it stands for the end of the kernel.
  void replace_with_exit(Instruction* terminator, unsigned next) {
    Builder builder(terminator);
    if (next != 0) {
      builder.CreateStore(builder.getInt64(next), parameter(*terminator->getFunction(), Parameter::uniforms_out));
    }
    if (waiting_at_) {
      builder.CreateStore(builder.getInt32(next), waiting_address(builder));
    }
    builder.CreateRetVoid();
    terminator->eraseFromParent();
  }

  /// Copies the blocks that can run from `start` until a barrier or the end.
  void copy_blocks(BasicBlock* start, Region& region, ValueToValueMapTy& copies) {
    Function& function = *region.function;
    Builder entry(BasicBlock::Create(function.getContext(), "entry", &function));
    for (auto [original, copy] : zip_equal(body_.args(), function.args())) {
      copies[&original] = &copy;
    }
    SmallSetVector<BasicBlock*, 16> blocks;
    blocks.insert(start);
    for (std::size_t index = 0; index < blocks.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
      BasicBlock* block = blocks[index];
      BasicBlock* copy = CloneBasicBlock(block, copies, "", &function);
      copies[block] = copy;
      if (const auto* barrier = find(resumptions_, block->getSingleSuccessor()); barrier != resumptions_.end()) {
        replace_with_exit(copy->getTerminator(), region.successors.emplace_back(barrier - resumptions_.begin() + 1));
      } else if (isa<ReturnInst>(block->getTerminator())) {
        region.can_return = true;
        replace_with_exit(copy->getTerminator(), 0);
      } else {
        blocks.insert_range(successors(block));
      }
    }
    for (Instruction& instruction : instructions(function)) {
      if (auto* phi = dyn_cast<PHINode>(&instruction)) {
        phi->removeIncomingValueIf([&](unsigned edge) { return !blocks.contains(phi->getIncomingBlock(edge)); }, false);
      }
      Value* pointer = getLoadStorePointerOperand(&instruction);
      if (const auto* variable = dyn_cast_or_null<AllocaInst>(pointer);
          variable != nullptr && copies.count(variable) == 0) {
        copies[variable] = entry.CreateAlloca(variable->getAllocatedType());
      }
      RemapInstruction(&instruction, copies, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
    }
  }

  void enter_at(Function& function, BasicBlock* start, unsigned index) {
    Builder builder(&function.getEntryBlock());
    if (!waiting_at_ || index == 0) {
      builder.CreateBr(start);
      return;
    }
    BasicBlock* absent = new_block(builder, "absent");
    Value* waiting = builder.CreateLoad(builder.getInt32Ty(), waiting_address(builder));
    builder.CreateCondBr(builder.CreateICmpEQ(waiting, builder.getInt32(index)), start, absent);
    Builder(absent).CreateRetVoid();
  }

  Region extract_region(unsigned index) {
    Region region{.function = declare_like(body_, "region"), .can_return = false};
    Function& function = *region.function;
    BasicBlock* start = index == 0 ? &body_.getEntryBlock() : resumptions_[index - 1];
    ValueToValueMapTy copies;
    copy_blocks(start, region, copies);
    enter_at(function, cast<BasicBlock>(copies[start]), index);

    SmallVector<AllocaInst*> variables;
    for (Instruction& instruction : instructions(function)) {
      if (auto* variable = dyn_cast<AllocaInst>(&instruction)) {
        variables.push_back(variable);
      }
    }
    DominatorTree dominators(function);
    PromoteMemToReg(variables, dominators);

    // A value that only passes through the region is still in its store.
    for (const unsigned successor : region.successors) {
      for (const auto& [original, store] : saves_[successor - 1]) {
        auto* save = cast<StoreInst>(copies[original]);
        const LoadInst* restore = index == 0 ? nullptr : restores_.lookup({index - 1, store});
        if (restore != nullptr && save->getValueOperand() == copies.lookup(restore)) {
          save->eraseFromParent();
        }
      }
    }
    return region;
  }

  Function& body_;
  SlotMemory& memory_;
  Regions regions_;
  DenseSet<const Instruction*> uniform_;
  /// The block after each barrier. Barrier N starts region N + 1.
  SmallVector<BasicBlock*> resumptions_;
  /// If some work-items may miss a barrier: the slot array of the region that each waits for.
  std::optional<std::uint64_t> waiting_at_;
  std::vector<Store> stores_;
  DenseMap<Value*, unsigned> store_of_;
  /// For each barrier, the instructions that save a value, and their stores.
  DenseMap<unsigned, SmallVector<std::pair<StoreInst*, unsigned>>> saves_;
  /// By barrier and store.
  DenseMap<std::pair<unsigned, unsigned>, LoadInst*> restores_;
};

}  // namespace

Regions split_at_barriers(Function& body, SlotMemory& memory, bool economise) {
  SmallVector<Instruction*> barriers;
  for (Instruction& instruction : instructions(body)) {
    if (const auto call = as_builtin_call(instruction); call && call->builtin == Builtin::barrier) {
      barriers.push_back(&instruction);
    }
  }
  return barriers.empty() ? Regions{.list = {{&body}}} : Splitter(body, memory).split(barriers, economise);
}

}  // namespace tandem::kernels::cpu
