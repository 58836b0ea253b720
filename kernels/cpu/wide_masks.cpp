#include "kernels/cpu/wide_masks.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {

using namespace llvm;

void widen_masks(Function& function, unsigned vector_bytes) {
  const auto is_mask = [&](const Value* value) {
    const auto* type = dyn_cast<FixedVectorType>(value->getType());
    return type != nullptr && type->getElementType()->isIntegerTy(1) && isPowerOf2_32(type->getNumElements()) &&
           type->getNumElements() <= vector_bytes && type->getNumElements() > 1;
  };
  const auto wide_type = [&](const Value* mask) {
    const unsigned lanes = cast<FixedVectorType>(mask->getType())->getNumElements();
    return mask->getType()->getWithNewBitWidth(std::min(vector_bytes * 8 / lanes, 64U));
  };
  SmallVector<Instruction*> masks;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    copy_if(make_pointer_range(*block), std::back_inserter(masks), is_mask);
  }

  Builder builder(function.getContext());
  DenseMap<Value*, Value*> wide_of;
  const auto wide = [&](Value* mask) {
    if (auto* constant = dyn_cast<Constant>(mask)) {
      return builder.CreateSExt(
          Constant::replaceUndefsWith(
              constant, isa<UndefValue>(constant) ? Constant::getNullValue(mask->getType()) : builder.getFalse()),
          wide_type(mask));
    }
    return wide_of.lookup(mask);
  };
  for (Instruction* mask : masks) {
    builder.SetInsertPoint(isa<PHINode>(mask) ? mask : mask->getNextNode());
    const auto operand = [&](unsigned index) { return wide(mask->getOperand(index)); };
    Value* result = nullptr;
    if (isa<PHINode>(mask)) {
      result = builder.CreatePHI(wide_type(mask), mask->getNumOperands());
    } else if (mask->isBitwiseLogicOp()) {
      result = builder.CreateBinOp(cast<BinaryOperator>(mask)->getOpcode(), operand(0), operand(1));
    } else if (isa<SelectInst>(mask)) {
      Value* condition = mask->getOperand(0);
      Value* chosen = is_mask(condition)
                          ? wide(condition)
                          : builder.CreateVectorSplat(cast<FixedVectorType>(mask->getType())->getNumElements(),
                                                      builder.CreateSExt(condition, wide_type(mask)->getScalarType()));
      Value* first = builder.CreateAnd(chosen, operand(1));
      result = builder.CreateOr(first, builder.CreateAnd(builder.CreateNot(chosen), operand(2)));
    } else {
      // Frozen, since the logic above would pass on poison that a select ignores.
      result = builder.CreateFreeze(builder.CreateSExt(mask, wide_type(mask)));
    }
    wide_of[mask] = result;
  }
  for (Instruction* mask : masks) {
    const bool rebuilt = !isa<FreezeInst>(wide(mask));
    for (Use& use : make_early_inc_range(mask->uses())) {
      auto* user = cast<Instruction>(use.getUser());
      if (!isa<PHINode>(user) && (rebuilt || user->getParent() != mask->getParent())) {
        use.set(Builder(user).CreateIsNeg(wide(mask)));
      }
    }
    if (auto* phi = dyn_cast<PHINode>(mask)) {
      for (auto [incoming, from] : zip_equal(phi->incoming_values(), phi->blocks())) {
        cast<PHINode>(wide(phi))->addIncoming(wide(incoming), from);
      }
    }
  }
}

}  // namespace tandem::kernels::cpu
