#include "kernels/cpu/division.hpp"

#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/DivisionByConstantInfo.h>

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

/// The divisor's value, unless it is unknown or one that can trap.
const APInt* usual_constant(Value* divisor) {
  const APInt* known = nullptr;
  return PatternMatch::match(divisor, PatternMatch::m_APInt(known)) && !known->isZero() && !known->isAllOnes()
             ? known
             : nullptr;
}

/// The upper half of a product of 64-bit numbers, from four products of their halves.
Value* multiply_high(Builder& builder, Value* left, std::uint64_t right) {
  const auto low = [&](Value* value) { return builder.CreateAnd(value, UINT32_MAX); };
  const auto high = [&](Value* value) { return builder.CreateLShr(value, 32); };
  // Hidden, or LLVM would join the products into a 128-bit one again, which it does lane by lane.
  Value* factor = emit_hidden(builder, ConstantInt::get(left->getType(), right));
  Value* lowest = builder.CreateMul(low(left), low(factor));
  Value* first_middle = builder.CreateAdd(builder.CreateMul(high(left), low(factor)), high(lowest));
  Value* second_middle = builder.CreateAdd(builder.CreateMul(low(left), high(factor)), low(first_middle));
  Value* highest = builder.CreateMul(high(left), high(factor));
  return builder.CreateAdd(builder.CreateAdd(highest, high(first_middle)), high(second_middle));
}

/// Unsigned, in 64 bits.
Value* divide_by_constant(Builder& builder, Value* dividend, const APInt& divisor) {
  const auto inverse = UnsignedDivisionByConstantInfo::get(divisor);
  Value* quotient =
      multiply_high(builder, builder.CreateLShr(dividend, inverse.PreShift), inverse.Magic.getZExtValue());
  if (inverse.IsAdd) {
    quotient = builder.CreateAdd(builder.CreateLShr(builder.CreateSub(dividend, quotient), 1), quotient);
  }
  return builder.CreateLShr(quotient, inverse.PostShift);
}

}  // namespace

Value* emit_division(Builder& builder, Instruction::BinaryOps operation, Value* dividend, Value* divisor) {
  const bool is_signed = operation == Instruction::SDiv || operation == Instruction::SRem;
  Type* type = dividend->getType();
  dividend = builder.CreateFreeze(dividend);
  const unsigned bits = type->getScalarSizeInBits();
  const APInt* known = usual_constant(divisor);
  if (known != nullptr && (bits != 64 || (is_signed ? known->abs() : *known).isPowerOf2())) {
    return builder.CreateBinOp(operation, dividend, divisor);
  }
  Value* quotient = nullptr;
  divisor = builder.CreateFreeze(divisor);
  if (known != nullptr && is_signed) {
    Value* size = builder.CreateBinaryIntrinsic(Intrinsic::abs, dividend, builder.getFalse());
    Value* plain = divide_by_constant(builder, size, known->abs());
    Value* negates = builder.CreateIsNeg(builder.CreateXor(dividend, divisor));
    quotient = builder.CreateSelect(negates, builder.CreateNeg(plain), plain);
  } else if (known != nullptr) {
    quotient = divide_by_constant(builder, dividend, *known);
  } else if (bits <= 32) {
    // With this many bits to spare, rounding never carries a quotient up to the next integer.
    Type* real = type->getWithNewType(bits <= 16 ? builder.getFloatTy() : builder.getDoubleTy());
    const auto to_real = is_signed ? Instruction::SIToFP : Instruction::UIToFP;
    Value* numerator = builder.CreateCast(to_real, dividend, real);
    Value* ratio = builder.CreateFDiv(numerator, builder.CreateCast(to_real, divisor, real));
    quotient =
        builder.CreateFreeze(builder.CreateCast(is_signed ? Instruction::FPToSI : Instruction::FPToUI, ratio, type));
  } else {
    Value* one = ConstantInt::get(type, 1);
    Value* safe = builder.CreateSelect(builder.CreateIsNull(divisor), one, divisor);
    if (is_signed) {
      Value* negates = builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(type));
      Value* plain = builder.CreateSDiv(dividend, builder.CreateSelect(negates, one, safe));
      quotient = builder.CreateSelect(negates, builder.CreateNeg(dividend), plain);
    } else {
      quotient = builder.CreateUDiv(dividend, safe);
    }
  }
  const bool wants_quotient = operation == Instruction::SDiv || operation == Instruction::UDiv;
  return wants_quotient ? quotient : builder.CreateSub(dividend, builder.CreateMul(quotient, divisor));
}

bool divides_lane_by_lane(const Instruction& instruction) {
  return instruction.isIntDivRem() && instruction.getType()->getScalarSizeInBits() > 32 &&
         usual_constant(instruction.getOperand(1)) == nullptr;
}

}  // namespace tandem::kernels::cpu
