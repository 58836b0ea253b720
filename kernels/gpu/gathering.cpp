#include "kernels/gpu/gathering.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <map>
#include <optional>

#include "kernels/portable/accesses.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

/// For all arguments together.
constexpr unsigned table_bytes = 16 << 10;
constexpr std::size_t most_tables = 4;

std::optional<APInt> identity_of(const AtomicRMWInst& update) {
  const unsigned bits = update.getType()->getScalarSizeInBits();
  switch (update.getOperation()) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Or:
    case AtomicRMWInst::Xor:
    case AtomicRMWInst::UMax:
      return APInt::getZero(bits);
    case AtomicRMWInst::And:
    case AtomicRMWInst::UMin:
      return APInt::getAllOnes(bits);
    case AtomicRMWInst::Max:
      return APInt::getSignedMinValue(bits);
    case AtomicRMWInst::Min:
      return APInt::getSignedMaxValue(bits);
    default:
      return std::nullopt;
  }
}

/// The updates of each argument that is used for nothing else, by its offset.
std::map<std::uint64_t, SmallVector<AtomicRMWInst*>> accumulations(Function& kernel) {
  std::map<std::uint64_t, SmallVector<AtomicRMWInst*>> found;
  std::set<std::uint64_t> used_otherwise;
  for (const MemoryAccess& access : memory_accesses(kernel)) {
    if (access.origins.unknown) {
      return {};
    }
    auto* update = dyn_cast<AtomicRMWInst>(access.instruction);
    const bool accumulates = update != nullptr && update->use_empty() && !update->isVolatile() &&
                             identity_of(*update) && update->getOrdering() == AtomicOrdering::Monotonic &&
                             access.origins.arguments.size() == 1 &&
                             update->getPointerAddressSpace() == address_space::global;
    for (const std::uint64_t offset : access.origins.arguments) {
      SmallVector<AtomicRMWInst*>& updates = found[offset];
      if (accumulates && (updates.empty() || (updates[0]->getOperation() == update->getOperation() &&
                                              updates[0]->getType() == update->getType()))) {
        updates.push_back(update);
      } else {
        used_otherwise.insert(offset);
      }
    }
  }
  // A fence or an ordered atomic would promise that the updates before it can be seen.
  const auto orders = [](const Instruction& instruction) {
    const auto* update = dyn_cast<AtomicRMWInst>(&instruction);
    return instruction.isAtomic() && (update == nullptr || update->getOrdering() != AtomicOrdering::Monotonic);
  };
  const bool is_ordered = any_of(kernel, [&](const BasicBlock& block) { return any_of(block, orders); });
  std::erase_if(found, [&](const auto& entry) { return is_ordered || used_otherwise.contains(entry.first); });
  return found.size() <= most_tables ? found : decltype(found){};
}

class Gatherer {
 public:
  Gatherer(Function& kernel, const Triple& group_size)
      : kernel_(kernel), module_(*kernel.getParent()), builder_(kernel.getContext()), threads_(volume(group_size)) {
    // Every thread must come to the barrier before the tables are passed on, and to the same one.
    BasicBlock* exit = BasicBlock::Create(kernel.getContext(), "exit", &kernel);
    for (BasicBlock& block : kernel) {
      if (isa_and_present<ReturnInst>(block.getTerminator())) {
        ReplaceInstWithInst(block.getTerminator(), BranchInst::Create(exit));
      }
    }
    builder_.SetInsertPoint(exit);
    builder_.CreateCall(&declare_builtin(module_, Builtin::barrier));
    end_ = builder_.CreateRetVoid();

    builder_.SetInsertPoint(kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    thread_ = builder_.getInt64(0);
    for (const unsigned dimension : {2, 1, 0}) {
      Value* id = builder_.CreateCall(&declare_builtin(module_, Builtin::local_id), {builder_.getInt32(dimension)});
      thread_ = builder_.CreateAdd(builder_.CreateMul(thread_, builder_.getInt64(group_size[dimension])), id);
    }
    start_ = builder_.CreateCall(&declare_builtin(module_, Builtin::barrier));
  }

  void gather(std::uint64_t offset, ArrayRef<AtomicRMWInst*> updates, unsigned bytes) {
    const AtomicRMWInst& model = *updates.front();
    Type* type = model.getType();
    Constant* identity = builder_.getInt(identity_of(model).value_or(APInt()));
    const unsigned entries = bytes / (type->getIntegerBitWidth() / 8);
    Type* array = ArrayType::get(type, entries);
    auto* table = new GlobalVariable(module_, array, false, GlobalValue::InternalLinkage, PoisonValue::get(array),
                                     "table", nullptr, GlobalValue::NotThreadLocal, address_space::local);
    table->setAlignment(model.getAlign());
    builder_.SetInsertPoint(start_);
    Value* counters = builder_.CreateAlignedLoad(
        builder_.getPtrTy(address_space::global),
        builder_.CreateInBoundsPtrAdd(kernel_.getArg(0), builder_.getInt64(offset)), Align(1));

    for_each_entry(start_, entries,
                   [&](Value* index) { builder_.CreateStore(identity, builder_.CreateGEP(type, table, index)); });
    for_each_entry(end_, entries, [&](Value* index) {
      Value* gathered = builder_.CreateLoad(type, builder_.CreateGEP(type, table, index));
      builder_.SetInsertPoint(
          SplitBlockAndInsertIfThen(builder_.CreateICmpNE(gathered, identity), builder_.GetInsertPoint(), false));
      builder_.CreateAtomicRMW(model.getOperation(), builder_.CreateGEP(type, counters, index), gathered,
                               model.getAlign(), AtomicOrdering::Monotonic, widest_scope(updates));
    });
    for (AtomicRMWInst* update : updates) {
      builder_.SetInsertPoint(update);
      Value* place = builder_.CreatePtrDiff(builder_.getInt8Ty(), update->getPointerOperand(), counters);
      Instruction* inside = nullptr;
      Instruction* outside = nullptr;
      SplitBlockAndInsertIfThenElse(builder_.CreateICmpULT(place, builder_.getInt64(bytes)), update->getIterator(),
                                    &inside, &outside);
      update->moveBefore(outside->getIterator());
      builder_.SetInsertPoint(inside);
      builder_.CreateAtomicRMW(model.getOperation(), builder_.CreatePtrAdd(table, place), update->getValOperand(),
                               model.getAlign(), AtomicOrdering::Monotonic,
                               module_.getContext().getOrInsertSyncScopeID("workgroup"));
    }
  }

 private:
  SyncScope::ID widest_scope(ArrayRef<AtomicRMWInst*> updates) {
    const bool is_system =
        any_of(updates, [](const AtomicRMWInst* each) { return each->getSyncScopeID() == SyncScope::System; });
    return is_system ? SyncScope::ID{SyncScope::System} : module_.getContext().getOrInsertSyncScopeID("device");
  }

  /// The threads share the entries.
  void for_each_entry(Instruction* before, unsigned entries, function_ref<void(Value*)> visit) {
    const auto [body, round] =
        SplitBlockAndInsertSimpleForLoop(builder_.getInt64(divideCeil(entries, threads_)), before->getIterator());
    builder_.SetInsertPoint(body);
    Value* index = builder_.CreateAdd(builder_.CreateMul(round, builder_.getInt64(threads_)), thread_);
    builder_.SetInsertPoint(SplitBlockAndInsertIfThen(builder_.CreateICmpULT(index, builder_.getInt64(entries)),
                                                      body->getIterator(), false));
    visit(index);
  }

  Function& kernel_;
  Module& module_;
  IRBuilder<> builder_;
  std::uint64_t threads_;
  Value* thread_ = nullptr;
  /// The barrier after the tables are cleared, and the return.
  Instruction* start_ = nullptr;
  Instruction* end_ = nullptr;
};

}  // namespace

bool can_gather_updates(Function& kernel) { return !accumulations(kernel).empty(); }

void gather_updates(Function& kernel, const Triple& group_size, const std::set<std::uint64_t>& aligned) {
  auto tables = accumulations(kernel);
  std::erase_if(tables, [&](const auto& entry) { return !aligned.contains(entry.first); });
  if (tables.empty()) {
    return;
  }
  Gatherer gatherer(kernel, group_size);
  for (const auto& [offset, updates] : tables) {
    gatherer.gather(offset, updates, table_bytes / PowerOf2Ceil(tables.size()));
  }
}

}  // namespace tandem::kernels
