#include "kernels/cpu/guess.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include "kernels/cpu/shapes.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

/// Pieces shorter than this many lanes are not worth a guess.
constexpr std::int64_t min_piece_lanes = 64;
/// No tile has 2^10 lanes, so this many spare bits keep the distance between its ends from overflowing.
constexpr unsigned lane_bits = 10;

/// The one operand that changes from lane to lane.
Value* moving_operand(const Instruction& instruction, const Shapes& shapes) {
  Value* moving = nullptr;
  for (Value* operand : instruction.operands()) {
    if (shapes.of(operand).stride != 0) {
      if (moving != nullptr) {
        return nullptr;
      }
      moving = operand;
    }
  }
  return moving;
}

Intrinsic::ID intrinsic_of(const Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  return call != nullptr ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
}

bool is_signed(const Instruction& instruction) {
  if (const auto* compare = dyn_cast<ICmpInst>(&instruction)) {
    return compare->isSigned();
  }
  if (const auto* bound = dyn_cast<MinMaxIntrinsic>(&instruction)) {
    return bound->isSigned();
  }
  return isa<SExtInst>(instruction) || intrinsic_of(instruction) == Intrinsic::abs ||
         is_contained({Instruction::AShr, Instruction::SDiv, Instruction::SRem}, instruction.getOpcode());
}

}  // namespace

bool can_guess(const Instruction& instruction) {
  const bool on_integers =
      instruction.getType()->isIntOrPtrTy() &&
      all_of(instruction.operand_values(), [](const Value* operand) { return operand->getType()->isIntOrPtrTy(); });
  return on_integers && !instruction.mayReadOrWriteMemory() &&
         (instruction.isIntDivRem() || isSafeToSpeculativelyExecute(&instruction));
}

std::optional<std::int64_t> likely_stride(const Instruction& instruction, const Shapes& shapes) {
  Value* moving = moving_operand(instruction, shapes);
  if (moving == nullptr || !can_guess(instruction)) {
    return std::nullopt;
  }
  const std::int64_t stride = shapes.of(moving).stride;
  if (const auto* select = dyn_cast<SelectInst>(&instruction)) {
    return moving != select->getCondition() ? std::optional(stride) : std::nullopt;
  }
  const unsigned bits = moving->getType()->getScalarSizeInBits();
  if ((bits != 32 && bits != 64) || !isIntN(bits - lane_bits, stride) ||
      instruction.getType()->getScalarSizeInBits() > 64) {
    return std::nullopt;
  }
  const bool saturates = intrinsic_of(instruction) == Intrinsic::usub_sat && moving == instruction.getOperand(0);
  if (isa<SExtInst, ZExtInst, MinMaxIntrinsic>(instruction) || saturates ||
      intrinsic_of(instruction) == Intrinsic::abs) {
    return stride;
  }
  if (isa<ICmpInst>(instruction)) {
    return 0;
  }
  if (!isa<BinaryOperator>(instruction) || (moving != instruction.getOperand(0) && !instruction.isCommutative())) {
    return std::nullopt;
  }
  const auto* constant = dyn_cast<ConstantInt>(instruction.getOperand(1));
  const auto if_long = [&](std::uint64_t piece, std::int64_t result) {
    return piece / std::abs(stride) >= min_piece_lanes ? std::optional(result) : std::nullopt;
  };
  const std::uint64_t operand = constant != nullptr ? constant->getZExtValue() : UINT64_MAX;
  switch (instruction.getOpcode()) {
    case Instruction::UDiv:
    case Instruction::SDiv:
      return if_long(operand, 0);
    case Instruction::URem:
    case Instruction::SRem:
      return if_long(operand, stride);
    case Instruction::And:
      return isMask_64(operand) ? if_long(std::max(operand, operand + 1), stride) : std::nullopt;
    case Instruction::LShr:
    case Instruction::AShr:
      if (operand >= bits - 1) {
        return std::nullopt;
      }
      return stride % (std::int64_t{1} << operand) == 0 ? stride >> operand : if_long(std::uint64_t{1} << operand, 0);
    default:
      return std::nullopt;
  }
}

Guess emit_first_lane(Builder& builder, const Instruction& instruction, const Shapes& shapes, unsigned lanes,
                      function_ref<Value*(Value*)> first_lane_of) {
  Value* holds = builder.getTrue();
  const auto require = [&](Value* condition) { holds = builder.CreateAnd(condition, holds); };
  Value* moving = moving_operand(instruction, shapes);

  // The first lane may hold no work-item, so nothing that the source promises of the operands can be relied on.
  const auto evaluate = [&](Value* moving_value) -> Value* {
    const auto operand = [&](Value* value) { return value == moving ? moving_value : first_lane_of(value); };
    if (const auto* bits = dyn_cast<PossiblyDisjointInst>(&instruction); bits != nullptr && bits->isDisjoint()) {
      return builder.CreateAdd(operand(bits->getOperand(0)), operand(bits->getOperand(1)));
    }
    if (instruction.isIntDivRem()) {
      Value* divisor = builder.CreateFreeze(operand(instruction.getOperand(1)));
      Value* positive = builder.CreateICmpSGT(divisor, ConstantInt::get(divisor->getType(), 0));
      require(positive);
      return builder.CreateBinOp(cast<BinaryOperator>(instruction).getOpcode(), operand(instruction.getOperand(0)),
                                 builder.CreateSelect(positive, divisor, ConstantInt::get(divisor->getType(), 1)));
    }
    Instruction* copy = emit_copy(builder, instruction, operand);
    copy->dropPoisonGeneratingAnnotations();
    copy->dropUBImplyingAttrsAndMetadata();
    return copy;
  };

  Value* first = moving != nullptr ? first_lane_of(moving) : nullptr;
  const bool in_pieces = likely_stride(instruction, shapes).has_value();
  Value* result = in_pieces && isa<SelectInst, MinMaxIntrinsic>(instruction) ? first : evaluate(first);
  if (!in_pieces || !shapes.of(&instruction).likely()) {
    return {result, holds};
  }
  if (const auto* select = dyn_cast<SelectInst>(&instruction)) {
    Value* condition = first_lane_of(select->getOperand(0));
    return {result, moving == select->getTrueValue() ? condition : builder.CreateNot(condition)};
  }

  const auto span_of = [&](const Value* value) {
    return ConstantInt::getSigned(value->getType(), shapes.of(value).stride * (lanes - 1));
  };
  const bool rising = shapes.of(moving).stride > 0;
  Value* last = builder.CreateAdd(first, span_of(moving));
  Value* low = rising ? first : last;
  Value* high = rising ? last : first;
  const auto fixed_operand = [&] {
    return first_lane_of(instruction.getOperand(instruction.getOperand(0) == moving ? 1 : 0));
  };
  if (const auto* compare = dyn_cast<ICmpInst>(&instruction); compare != nullptr && compare->isEquality()) {
    return {result, builder.CreateICmpUGT(builder.CreateSub(fixed_operand(), low), builder.CreateSub(high, low))};
  }
  if (instruction.getOpcode() == Instruction::And) {
    Value* mask = fixed_operand();
    require(
        builder.CreateIsNull(builder.CreateAnd(mask, builder.CreateAdd(mask, ConstantInt::get(mask->getType(), 1)))));
  }
  // If the operand does not wrap, each of these operations is linear between two points that are far enough apart.
  require(is_signed(instruction) ? builder.CreateICmpSLT(low, high) : builder.CreateICmpULT(low, high));
  if (const auto* bound = dyn_cast<MinMaxIntrinsic>(&instruction)) {
    const auto keeps = ICmpInst::getNonStrictPredicate(bound->getPredicate());
    require(builder.CreateICmp(keeps, ICmpInst::isLE(keeps) ? high : low, fixed_operand()));
  } else if (!isa<CastInst>(instruction)) {
    require(builder.CreateICmpEQ(builder.CreateSub(evaluate(last), result), span_of(&instruction)));
  }
  return {result, holds};
}

}  // namespace tandem::kernels::cpu
