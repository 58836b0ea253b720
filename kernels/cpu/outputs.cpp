#include "kernels/cpu/outputs.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include <map>

#include "kernels/compile.pb.h"
#include "kernels/cpu/access_groups.hpp"
#include "kernels/cpu/building.hpp"
#include "kernels/portable/accesses.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr const char* streaming_mark = "tandem.streaming";
/// Holds the number of the table.
constexpr const char* deferred_mark = "tandem.deferred";
constexpr std::size_t max_tables = 4;
constexpr std::uint64_t large_table_entries = 2048;
constexpr std::uint64_t small_table_entries = 16;

/// How two operands of an atomic update merge into one.
std::optional<AtomicRMWInst::BinOp> merging_operation(AtomicRMWInst::BinOp operation) {
  using Atomic = AtomicRMWInst;
  if (operation == Atomic::Sub || operation == Atomic::FSub) {
    return operation == Atomic::Sub ? Atomic::Add : Atomic::FAdd;
  }
  const bool associates = is_contained({Atomic::Add, Atomic::FAdd, Atomic::And, Atomic::Or, Atomic::Xor, Atomic::Min,
                                        Atomic::Max, Atomic::UMin, Atomic::UMax, Atomic::FMin, Atomic::FMax},
                                       operation);
  return associates ? std::optional(operation) : std::nullopt;
}

bool can_defer(ArrayRef<Instruction*> accesses) {
  const auto* first = dyn_cast<AtomicRMWInst>(accesses.front());
  return first != nullptr && merging_operation(first->getOperation()) && all_of(accesses, [&](Instruction* access) {
           const auto* update = dyn_cast<AtomicRMWInst>(access);
           return update != nullptr && update->use_empty() && !update->isVolatile() &&
                  update->getOperation() == first->getOperation() && update->getType() == first->getType();
         });
}

bool orders_memory(const Instruction& instruction) {
  if (const auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    return update->getOrdering() != AtomicOrdering::Monotonic;
  }
  return instruction.isAtomic();
}

/// For each pointer argument, the accesses through it. Empty if any access could go through several, or anywhere.
std::map<std::uint64_t, SmallVector<Instruction*>> accesses_by_argument(Function& kernel) {
  std::map<std::uint64_t, SmallVector<Instruction*>> by_argument;
  for (const MemoryAccess& access : memory_accesses(kernel)) {
    if (access.origins.unknown || access.origins.arguments.size() + (access.origins.own_memory ? 1 : 0) > 1) {
      return {};
    }
    for (const std::uint64_t offset : access.origins.arguments) {
      by_argument[offset].push_back(access.instruction);
    }
  }
  return by_argument;
}

/// A direct-mapped table of addresses and the merged operands that wait for them.
class DeferredUpdates {
 public:
  DeferredUpdates(AtomicRMWInst& sample, Instruction& is_long)
      : sample_(sample), entry_type_(StructType::get(sample.getPointerOperand()->getType(), sample.getType())) {
    Builder builder(is_long.getNextNode());
    table_ = new_variable(builder, ArrayType::get(entry_type_, large_table_entries));
    entries_ =
        builder.CreateSelect(&is_long, builder.getInt64(large_table_entries), builder.getInt64(small_table_entries));
    const auto [inside, index] = SplitBlockAndInsertSimpleForLoop(entries_, builder.GetInsertPoint());
    builder.SetInsertPoint(inside);
    builder.CreateStore(Constant::getNullValue(entry_type_->getElementType(0)), field(builder, index, 0));
  }

  void defer(AtomicRMWInst& update) {
    Builder builder(&update);
    Value* address = update.getPointerOperand();
    Value* element = builder.CreateLShr(builder.CreatePtrToInt(address, builder.getInt64Ty()),
                                        Log2_64(update.getDataLayout().getTypeStoreSize(update.getType())));
    Value* index = builder.CreateAnd(element, builder.CreateSub(entries_, builder.getInt64(1)));
    Value* waiting = field(builder, index, 1);
    Instruction* hit = nullptr;
    Instruction* miss = nullptr;
    SplitBlockAndInsertIfThenElse(builder.CreateICmpEQ(load(builder, index, 0), address), &update, &hit, &miss,
                                  MDBuilder(update.getContext()).createLikelyBranchWeights());
    builder.SetInsertPoint(hit);
    builder.CreateStore(buildAtomicRMWValue(*merging_operation(update.getOperation()), builder, load(builder, index, 1),
                                            update.getValOperand()),
                        waiting);
    apply(index, miss);
    builder.SetInsertPoint(miss);
    builder.CreateStore(address, field(builder, index, 0));
    builder.CreateStore(update.getValOperand(), waiting);
  }

  void apply_all(Instruction* before) {
    const auto [inside, index] = SplitBlockAndInsertSimpleForLoop(entries_, before->getIterator());
    apply(index, inside);
  }

 private:
  Value* field(Builder& builder, Value* index, unsigned which) {
    return builder.CreateInBoundsGEP(entry_type_, table_, {index, builder.getInt32(which)});
  }
  Value* load(Builder& builder, Value* index, unsigned which) {
    return builder.CreateLoad(entry_type_->getElementType(which), field(builder, index, which));
  }

  void apply(Value* index, Instruction* before) {
    Builder builder(before);
    Value* address = load(builder, index, 0);
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(builder.CreateIsNotNull(address), before, false));
    builder.CreateAtomicRMW(sample_.getOperation(), address, load(builder, index, 1), sample_.getAlign(),
                            AtomicOrdering::Monotonic);
  }

  AtomicRMWInst& sample_;
  StructType* entry_type_;
  Value* table_;
  Value* entries_;
};

}  // namespace

void mark_outputs(Function& kernel, const CodeRequest& request) {
  const Specialisation& promises = request.specialisation();
  if (!promises.distinct_pointers() || any_of(instructions(kernel), orders_memory)) {
    return;
  }
  double work_items = promises.global_size().empty() ? 0 : 1;
  for (const std::uint64_t size : promises.global_size()) {
    work_items *= static_cast<double>(size);
  }
  LLVMContext& context = kernel.getContext();
  std::size_t tables = 0;
  for (const auto& [offset, accesses] : accesses_by_argument(kernel)) {
    if (can_defer(accesses) && tables < max_tables) {
      MDNode* table = MDNode::get(context, MDString::get(context, std::to_string(tables++)));
      for_each(accesses, [&](Instruction* update) { update->setMetadata(deferred_mark, table); });
    }
    if (!all_of(accesses, [](Instruction* access) { return isa<StoreInst>(access) && is_plain_access(*access); })) {
      continue;
    }
    // Stores in different blocks are mostly alternatives.
    SmallDenseMap<const BasicBlock*, double> bytes;
    for (const Instruction* store : accesses) {
      bytes[store->getParent()] += work_items * static_cast<double>(access_bytes(*store));
    }
    for (Instruction* store : accesses) {
      if (request.target().cache_bytes() > 0 &&
          bytes[store->getParent()] >= static_cast<double>(request.target().cache_bytes())) {
        store->setMetadata(streaming_mark, MDNode::get(context, {}));
      }
    }
  }
}

bool is_marked_streaming(const Instruction& store) { return store.getMetadata(streaming_mark) != nullptr; }

void finish_outputs(Function& entry, Instruction& is_long) {
  MapVector<const MDNode*, SmallVector<AtomicRMWInst*>> by_table;
  Instruction* end = nullptr;
  bool streams = false;
  for (Instruction& instruction : instructions(entry)) {
    if (const MDNode* table = instruction.getMetadata(deferred_mark)) {
      by_table[table].push_back(cast<AtomicRMWInst>(&instruction));
    }
    streams |= instruction.hasMetadata(LLVMContext::MD_nontemporal);
    end = isa<ReturnInst>(instruction) ? &instruction : end;
  }
  if (end == nullptr) {
    return;
  }
  for (const auto& [table, updates] : by_table) {
    DeferredUpdates deferred(*updates.front(), is_long);
    for_each(updates, [&](AtomicRMWInst* update) { deferred.defer(*update); });
    deferred.apply_all(end);
    for_each(updates, std::mem_fn(&Instruction::eraseFromParent));
  }
  if (streams) {
    Builder(end).CreateIntrinsic(Intrinsic::x86_sse_sfence, {});
  }
}

}  // namespace tandem::kernels::cpu
