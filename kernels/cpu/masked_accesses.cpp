#include "kernels/cpu/masked_accesses.hpp"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Target/TargetMachine.h>

#include <map>

#include "kernels/cpu/building.hpp"
#include "kernels/cpu/processor.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

/// Loads take a place, a mask and the inactive lanes' values. Stores take values, a place and a mask.
struct MaskedAccess {
  IntrinsicInst* call;

  [[nodiscard]] bool stores() const { return call->getType()->isVoidTy(); }
  [[nodiscard]] Value* place() const { return call->getArgOperand(stores() ? 1 : 0); }
  [[nodiscard]] Value* mask() const { return call->getArgOperand(stores() ? 2 : 1); }
  [[nodiscard]] Value* values() const { return call->getArgOperand(stores() ? 0 : 2); }
  [[nodiscard]] Align alignment() const { return call->getParamAlign(stores() ? 1 : 0).valueOrOne(); }
};

bool needs_loop(const MaskedAccess& access, const TargetTransformInfo& target) {
  const auto type = [&] { return cast<VectorType>(access.values()->getType()); };
  switch (access.call->getIntrinsicID()) {
    case Intrinsic::masked_load:
      return !target.isLegalMaskedLoad(type(), access.alignment(), 0);
    case Intrinsic::masked_store:
      return !target.isLegalMaskedStore(type(), access.alignment(), 0);
    case Intrinsic::masked_gather:
      return !target.isLegalMaskedGather(type(), access.alignment());
    case Intrinsic::masked_scatter:
      return !target.isLegalMaskedScatter(type(), access.alignment());
    default:
      return false;
  }
}

/// Vectors pass through stack slots, which all the accesses of a function share.
class Roller {
 public:
  void roll(const MaskedAccess& access) {
    BasicBlock* before = access.call->getParent();
    BasicBlock* after = before->splitBasicBlock(access.call);
    before->getTerminator()->eraseFromParent();
    Builder builder(before);

    Type* type = access.values()->getType();
    Type* element = type->getScalarType();
    const Align alignment = commonAlignment(access.alignment(), before->getDataLayout().getTypeStoreSize(element));
    Value* place = access.place();
    Value* places = place->getType()->isVectorTy() ? spill(builder, place, place_slots_) : nullptr;
    Value* values = spill(builder, access.values(), value_slots_);
    emit_for_active_lanes(builder, access.mask(), [&](Value* lane) {
      Type* pointer = place->getType()->getScalarType();
      Value* outside = places != nullptr ? builder.CreateLoad(pointer, builder.CreateGEP(pointer, places, lane))
                                         : builder.CreateGEP(element, place, lane);
      Value* inside = builder.CreateGEP(element, values, lane);
      builder.CreateAlignedStore(builder.CreateAlignedLoad(element, access.stores() ? inside : outside, alignment),
                                 access.stores() ? outside : inside, alignment);
    });
    if (!access.stores()) {
      access.call->replaceAllUsesWith(builder.CreateLoad(type, values));
    }
    builder.CreateBr(after);
    access.call->eraseFromParent();
  }

 private:
  using Slots = std::map<Type*, AllocaInst*>;

  static Value* spill(Builder& builder, Value* vector, Slots& slots) {
    AllocaInst*& slot = slots[vector->getType()];
    slot = slot != nullptr ? slot : new_variable(builder, vector->getType());
    builder.CreateStore(vector, slot);
    return slot;
  }

  Slots place_slots_;
  Slots value_slots_;
};

}  // namespace

void roll_masked_accesses(Function& function, const Processor& processor) {
  const TargetTransformInfo target = processor.machine->getTargetTransformInfo(function);
  SmallVector<MaskedAccess> accesses;
  for (Instruction& instruction : instructions(function)) {
    const MaskedAccess access{dyn_cast<IntrinsicInst>(&instruction)};
    // Under a constant mask, LLVM's own expansion has no branches.
    if (access.call != nullptr && needs_loop(access, target) && !isa<Constant>(access.mask())) {
      accesses.push_back(access);
    }
  }
  Roller roller;
  for (const MaskedAccess& access : accesses) {
    roller.roll(access);
  }
}

}  // namespace tandem::kernels::cpu
