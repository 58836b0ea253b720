#include "kernels/cpu/narrow.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IntrinsicInst.h>

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr unsigned narrow_bits = 16;

bool fits(const ConstantRange& range, bool is_signed) {
  return (is_signed ? range.getMinSignedBits() : range.getActiveBits()) <= narrow_bits;
}

class Narrower {
 public:
  void visit(Instruction& instruction) {
    if (isa<ZExtInst, SExtInst>(instruction) && instruction.getType()->isIntegerTy(32) &&
        isa<LoadInst>(instruction.getOperand(0))) {
      const unsigned bits = instruction.getOperand(0)->getType()->getIntegerBitWidth();
      ranges_.try_emplace(&instruction,
                          ConstantRange::getFull(bits).castOp(cast<CastInst>(instruction).getOpcode(), 32));
      return;
    }
    // Only what comes from narrow data is narrowed, never ids, whose strides must stay visible.
    if (!instruction.getType()->isIntegerTy(32) ||
        none_of(instruction.operand_values(), [&](const Value* operand) { return ranges_.contains(operand); })) {
      return;
    }
    const ConstantRange range = result_range(instruction);
    ranges_.try_emplace(&instruction, range);
    if ((!fits(range, false) && !fits(range, true)) || !survives_narrowing(instruction)) {
      return;
    }
    Builder builder(&instruction);
    Value* narrow = emit_narrow(builder, instruction);
    Value* wide = builder.CreateIntCast(narrow, instruction.getType(), !fits(range, false));
    instruction.replaceAllUsesWith(wide);
    ranges_.try_emplace(wide, range);
  }

 private:
  ConstantRange range_of(const Value* value) const {
    if (const auto* constant = dyn_cast<ConstantInt>(value)) {
      return constant->getValue();
    }
    return ranges_.lookup_or(value, ConstantRange::getFull(32));
  }

  ConstantRange result_range(const Instruction& instruction) const {
    const auto operand = [&](unsigned index) { return range_of(instruction.getOperand(index)); };
    if (const auto* binary = dyn_cast<BinaryOperator>(&instruction)) {
      return operand(0).binaryOp(binary->getOpcode(), operand(1));
    }
    if (isa<SelectInst>(instruction)) {
      return operand(1).unionWith(operand(2));
    }
    const auto* call = dyn_cast<IntrinsicInst>(&instruction);
    if (call != nullptr && (isa<MinMaxIntrinsic>(call) || call->getIntrinsicID() == Intrinsic::abs)) {
      return ConstantRange::intrinsic(call->getIntrinsicID(), {operand(0), operand(1)});
    }
    return ConstantRange::getFull(32);
  }

  /// Whether the low bits of the operands give the low bits of the result.
  bool survives_narrowing(const Instruction& instruction) const {
    const auto operands_fit = [&](bool is_signed) {
      return fits(range_of(instruction.getOperand(0)), is_signed) &&
             fits(range_of(instruction.getOperand(1)), is_signed);
    };
    if (instruction.isShift() && !range_of(instruction.getOperand(1)).getUnsignedMax().ult(narrow_bits)) {
      return false;
    }
    switch (instruction.getOpcode()) {
      case Instruction::LShr:
      case Instruction::UDiv:
      case Instruction::URem:
        return operands_fit(false);
      case Instruction::AShr:
        return operands_fit(true);
      case Instruction::SDiv:
      case Instruction::SRem:
        return false;
      case Instruction::Call:
        return operands_fit(!isa<MinMaxIntrinsic>(instruction) || cast<MinMaxIntrinsic>(instruction).isSigned());
      default:
        return true;
    }
  }

  static Value* emit_narrow(Builder& builder, Instruction& instruction) {
    const auto operand = [&](unsigned index) {
      return builder.CreateTrunc(instruction.getOperand(index), builder.getIntNTy(narrow_bits));
    };
    if (isa<SelectInst>(instruction)) {
      Value* chosen = operand(1);
      return builder.CreateSelect(instruction.getOperand(0), chosen, operand(2));
    }
    Value* left = operand(0);
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
      return builder.CreateBinaryIntrinsic(call->getIntrinsicID(), left,
                                           isa<MinMaxIntrinsic>(call) ? operand(1) : builder.getFalse());
    }
    return builder.CreateBinOp(cast<BinaryOperator>(instruction).getOpcode(), left, operand(1));
  }

  DenseMap<const Value*, ConstantRange> ranges_;
};

}  // namespace

void narrow_integers(Function& body) {
  Narrower narrower;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&body)) {
    for (Instruction& instruction : *block) {
      narrower.visit(instruction);
    }
  }
}

}  // namespace tandem::kernels::cpu
