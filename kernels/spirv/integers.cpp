#include "kernels/spirv/integers.hpp"

#include <fmt/core.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <bit>
#include <stdexcept>

namespace tandem::kernels {
namespace {

using namespace llvm;
using Builder = IRBuilder<>;

bool is_odd(const Type* type) {
  return type->isIntegerTy() && !is_contained({1U, 8U, 16U, 32U, 64U}, type->getIntegerBitWidth());
}

/// The upper half of a product of 64-bit numbers.
Value* multiply_high(Builder& builder, Value* left, Value* right, bool is_signed) {
  const auto low = [&](Value* value) { return builder.CreateAnd(value, UINT32_MAX); };
  const auto high = [&](Value* value) { return builder.CreateLShr(value, 32); };
  Value* first =
      builder.CreateAdd(builder.CreateMul(high(left), low(right)), high(builder.CreateMul(low(left), low(right))));
  Value* second = builder.CreateAdd(builder.CreateMul(low(left), high(right)), low(first));
  Value* result =
      builder.CreateAdd(builder.CreateMul(high(left), high(right)), builder.CreateAdd(high(first), high(second)));
  if (is_signed) {
    result = builder.CreateSub(result, builder.CreateAnd(builder.CreateAShr(left, 63), right));
    result = builder.CreateSub(result, builder.CreateAnd(builder.CreateAShr(right, 63), left));
  }
  return result;
}

Value* overflows(Builder& builder, const BinaryOpIntrinsic& call, Value* result) {
  Value* left = call.getLHS();
  Value* right = call.getRHS();
  const unsigned bits = left->getType()->getIntegerBitWidth();
  if (call.getBinaryOp() == Instruction::Mul) {
    const auto widen = [&](Value* value) {
      return builder.CreateIntCast(value, builder.getInt64Ty(), call.isSigned());
    };
    Value* sign = call.isSigned() ? builder.CreateAShr(widen(result), 63) : builder.getInt64(0);
    Value* wrong = builder.CreateICmpNE(builder.CreateMul(widen(left), widen(right)), widen(result));
    return bits <= 32
               ? wrong
               : builder.CreateOr(wrong, builder.CreateICmpNE(
                                             multiply_high(builder, widen(left), widen(right), call.isSigned()), sign));
  }
  const bool adds = call.getBinaryOp() == Instruction::Add;
  if (!call.isSigned()) {
    return builder.CreateICmpULT(adds ? result : left, right);
  }
  return builder.CreateIsNeg(
      builder.CreateAnd(builder.CreateXor(left, result), builder.CreateXor(adds ? result : left, right)));
}

Value* expand_checked(Builder& builder, const BinaryOpIntrinsic& call) {
  Value* result = builder.CreateBinOp(call.getBinaryOp(), call.getLHS(), call.getRHS());
  Value* overflow = overflows(builder, call, result);
  if (isa<WithOverflowInst>(call)) {
    return builder.CreateInsertValue(builder.CreateInsertValue(PoisonValue::get(call.getType()), result, 0), overflow,
                                     1);
  }
  const unsigned bits = result->getType()->getIntegerBitWidth();
  Value* limit = builder.getInt(call.getBinaryOp() == Instruction::Add ? APInt::getMaxValue(bits) : APInt(bits, 0));
  if (call.isSigned()) {
    limit = builder.CreateXor(builder.CreateAShr(call.getLHS(), bits - 1), APInt::getSignedMaxValue(bits));
  }
  return builder.CreateSelect(overflow, limit, result);
}

Value* reverse_pieces(Builder& builder, Value* value, unsigned piece_bits) {
  const unsigned bits = value->getType()->getIntegerBitWidth();
  Value* result = Constant::getNullValue(value->getType());
  for (unsigned shift = 0; shift < bits; shift += piece_bits) {
    Value* piece = builder.CreateAnd(builder.CreateLShr(value, shift), APInt::getLowBitsSet(bits, piece_bits));
    result = builder.CreateOr(result, builder.CreateShl(piece, bits - piece_bits - shift));
  }
  return result;
}

Value* funnel_shift(Builder& builder, const IntrinsicInst& call) {
  const bool left = call.getIntrinsicID() == Intrinsic::fshl;
  Value* bits = ConstantInt::get(call.getType(), call.getType()->getIntegerBitWidth());
  Value* count = builder.CreateURem(call.getArgOperand(2), bits);
  Value* rest = builder.CreateSub(bits, count);
  Value* joined = builder.CreateOr(builder.CreateShl(call.getArgOperand(0), left ? count : rest),
                                   builder.CreateLShr(call.getArgOperand(1), left ? rest : count));
  return builder.CreateSelect(builder.CreateIsNull(count), call.getArgOperand(left ? 0 : 1), joined);
}

Value* test_class(Builder& builder, Value* number, std::uint64_t classes) {
  const fltSemantics& format = number->getType()->getFltSemantics();
  const unsigned bits = number->getType()->getPrimitiveSizeInBits();
  Value* word = builder.CreateBitCast(number, builder.getIntNTy(bits));
  Value* size = builder.CreateAnd(word, APInt::getSignedMaxValue(bits));
  const APInt infinity = APFloat::getInf(format).bitcastToAPInt();
  // Where each class of a positive number begins, from zero up to quiet NaN.
  const std::array starts{APInt(bits, 0), APInt(bits, 1), APFloat::getSmallestNormalized(format).bitcastToAPInt(),
                          infinity,       infinity + 1,   APFloat::getQNaN(format).bitcastToAPInt()};
  constexpr std::array positive{fcPosZero, fcPosSubnormal, fcPosNormal, fcPosInf, fcSNan, fcQNan};
  Value* result = builder.getFalse();
  for (const auto [start, kind] : zip_equal(starts, positive)) {
    Value* wanted = builder.CreateSelect(builder.CreateIsNeg(word), builder.getInt1((classes & fneg(kind)) != 0),
                                         builder.getInt1((classes & kind) != 0));
    result = builder.CreateSelect(builder.CreateICmpUGE(size, builder.getInt(start)), wanted, result);
  }
  return result;
}

/// Null to leave it.
Value* expand(Builder& builder, IntrinsicInst& call) {
  Value* first = call.arg_empty() ? nullptr : call.getArgOperand(0);
  if (const auto* checked = dyn_cast<BinaryOpIntrinsic>(&call)) {
    return expand_checked(builder, *checked);
  }
  if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(&call)) {
    return builder.CreateSelect(builder.CreateICmp(extreme->getPredicate(), first, extreme->getRHS()), first,
                                extreme->getRHS());
  }
  if (const auto* order = dyn_cast<CmpIntrinsic>(&call)) {
    const auto holds = [&](CmpInst::Predicate predicate) {
      return builder.CreateZExt(builder.CreateICmp(predicate, first, order->getRHS()), call.getType());
    };
    return builder.CreateSub(holds(order->getGTPredicate()), holds(order->getLTPredicate()));
  }
  switch (call.getIntrinsicID()) {
    case Intrinsic::abs:
      return builder.CreateSelect(builder.CreateIsNeg(first), builder.CreateNeg(first), first);
    case Intrinsic::bswap:
      return reverse_pieces(builder, first, 8);
    case Intrinsic::bitreverse:
      return reverse_pieces(builder, first, 1);
    case Intrinsic::fshl:
    case Intrinsic::fshr:
      return funnel_shift(builder, call);
    case Intrinsic::is_fpclass:
      return test_class(builder, first, cast<ConstantInt>(call.getArgOperand(1))->getZExtValue());
    default:
      return nullptr;
  }
}

/// Each odd value has a twin of 64-bit limbs, lowest first, whose spare bits are zero.
class Widener {
 public:
  explicit Widener(Function& kernel) : builder_(kernel.getContext()) {
    SmallVector<Instruction*> originals;
    for (BasicBlock* block : ReversePostOrderTraversal(&kernel)) {
      append_range(originals, make_pointer_range(*block));
    }
    for (Instruction* instruction : originals) {
      builder_.SetInsertPoint(instruction);
      if (is_odd(instruction->getType())) {
        Limbs limbs = widen(*instruction);
        twins_[instruction] = isa<PHINode>(instruction) ? limbs : masked(limbs, instruction->getType());
      } else if (any_of(instruction->operand_values(), [](Value* value) { return is_odd(value->getType()); })) {
        leave(*instruction);
      }
    }
    for (PHINode* phi : phis_) {
      for (const Use& incoming : phi->incoming_values()) {
        for (auto [twin, limb] : zip_equal(limbs_of(phi), limbs_of(incoming))) {
          cast<PHINode>(twin)->addIncoming(limb, phi->getIncomingBlock(incoming));
        }
      }
    }
  }

 private:
  using Limbs = SmallVector<Value*, 2>;

  static unsigned bits_of(const Value* value) { return value->getType()->getIntegerBitWidth(); }
  static unsigned limbs_in(const Type* type) { return divideCeil(type->getIntegerBitWidth(), 64); }

  [[noreturn]] static void refuse(const Instruction& instruction) {
    throw std::runtime_error(
        fmt::format("SPIR-V cannot express '{}' on an integer of this width", instruction.getOpcodeName()));
  }

  Limbs masked(Limbs limbs, const Type* type) {
    limbs.resize(limbs_in(type), builder_.getInt64(0));
    limbs.back() = builder_.CreateAnd(limbs.back(), UINT64_MAX >> (-type->getIntegerBitWidth() % 64));
    return limbs;
  }

  /// Of any integer.
  Limbs limbs_of(Value* value) {
    if (!is_odd(value->getType())) {
      return {builder_.CreateZExt(value, builder_.getInt64Ty())};
    }
    if (const auto found = twins_.find(value); found != twins_.end()) {
      return found->second;
    }
    Limbs limbs(limbs_in(value->getType()), builder_.getInt64(0));
    for (unsigned index = 0; isa<ConstantInt>(value) && index < limbs.size(); ++index) {
      limbs[index] = builder_.getInt64(cast<ConstantInt>(value)->getValue().getRawData()[index]);
    }
    return limbs;
  }

  /// With the sign in the spare bits, and in one more limb.
  Limbs signed_limbs_of(Value* value) {
    Limbs limbs = limbs_of(value);
    const unsigned spare = -bits_of(value) % 64;
    limbs.back() = builder_.CreateAShr(builder_.CreateShl(limbs.back(), spare), spare);
    limbs.push_back(builder_.CreateAShr(limbs.back(), 63));
    return limbs;
  }

  Value* single(const Instruction& user, unsigned operand, bool is_signed) {
    Value* value = user.getOperand(operand);
    if (bits_of(value) > 64) {
      refuse(user);
    }
    return (is_signed ? signed_limbs_of(value) : limbs_of(value)).front();
  }

  /// Calls `visit(address, alignment, limb, shift, type)` for pieces of the usual widths that make up an access.
  template <typename Visit>
  void for_each_piece(Instruction& access, Visit visit) {
    const unsigned bytes = divideCeil(getLoadStoreType(&access)->getIntegerBitWidth(), 8);
    for (unsigned offset = 0; offset < bytes;) {
      const unsigned size = std::bit_floor(std::min(bytes - offset, 8U));
      visit(builder_.CreatePtrAdd(getLoadStorePointerOperand(&access), builder_.getInt64(offset)),
            commonAlignment(getLoadStoreAlignment(&access), offset), offset / 8, offset % 8 * 8,
            builder_.getIntNTy(size * 8));
      offset += size;
    }
  }

  Limbs shifted(Limbs limbs, std::int64_t rightwards, Value* beyond) {
    const auto at = [&](std::int64_t index) {
      return index < 0 ? builder_.getInt64(0) : std::cmp_less(index, limbs.size()) ? limbs[index] : beyond;
    };
    Limbs result;
    for (std::int64_t index = rightwards >> 6; result.size() < limbs.size(); ++index) {
      const std::int64_t within = rightwards & 63;
      result.push_back(within == 0 ? at(index)
                                   : builder_.CreateOr(builder_.CreateLShr(at(index), within),
                                                       builder_.CreateShl(at(index + 1), 64 - within)));
    }
    return result;
  }

  /// For widths from 65 to 128, and some operations on any.
  Limbs widen_long(BinaryOperator& operation) {
    const Instruction::BinaryOps code = operation.getOpcode();
    Limbs left =
        code == Instruction::AShr ? signed_limbs_of(operation.getOperand(0)) : limbs_of(operation.getOperand(0));
    const Limbs right = limbs_of(operation.getOperand(1));
    if (const auto* count = dyn_cast<ConstantInt>(operation.getOperand(1)); count != nullptr && operation.isShift()) {
      return shifted(left, code == Instruction::Shl ? -count->getSExtValue() : count->getSExtValue(),
                     code == Instruction::AShr ? left.back() : builder_.getInt64(0));
    }
    Limbs result;
    for (auto [one, other] : zip(left, right)) {
      result.push_back(builder_.CreateBinOp(code, one, other));
    }
    const auto carry = [&](Value* one, Value* other) {
      return builder_.CreateZExt(builder_.CreateICmpULT(one, other), builder_.getInt64Ty());
    };
    if (operation.isBitwiseLogicOp()) {
      return result;
    }
    if (result.size() == 2 && code == Instruction::Add) {
      return {result[0], builder_.CreateAdd(result[1], carry(result[0], left[0]))};
    }
    if (result.size() == 2 && code == Instruction::Sub) {
      return {result[0], builder_.CreateSub(result[1], carry(left[0], right[0]))};
    }
    if (result.size() == 2 && code == Instruction::Mul) {
      Value* crossed = builder_.CreateAdd(builder_.CreateMul(left[0], right[1]), builder_.CreateMul(left[1], right[0]));
      return {result[0], builder_.CreateAdd(crossed, multiply_high(builder_, left[0], right[0], false))};
    }
    refuse(operation);
  }

  Limbs widen(Instruction& instruction) {
    const unsigned count = limbs_in(instruction.getType());
    Limbs limbs(count, builder_.getInt64(0));
    if (auto* operation = dyn_cast<BinaryOperator>(&instruction)) {
      const Instruction::BinaryOps code = operation->getOpcode();
      const bool divides = code == Instruction::SDiv || code == Instruction::SRem;
      return count > 1 ? widen_long(*operation)
                       : Limbs{builder_.CreateBinOp(code, single(instruction, 0, divides || code == Instruction::AShr),
                                                    single(instruction, 1, divides))};
    }
    switch (instruction.getOpcode()) {
      case Instruction::Trunc:
      case Instruction::ZExt:
        return limbs_of(instruction.getOperand(0));
      case Instruction::SExt:
        limbs = signed_limbs_of(instruction.getOperand(0));
        limbs.resize(count, limbs.back());
        return limbs;
      case Instruction::Select:
        for (auto [limb, one, other] :
             zip_equal(limbs, limbs_of(instruction.getOperand(1)), limbs_of(instruction.getOperand(2)))) {
          limb = builder_.CreateSelect(instruction.getOperand(0), one, other);
        }
        return limbs;
      case Instruction::PHI:
        phis_.push_back(cast<PHINode>(&instruction));
        std::ranges::generate(limbs, [&] { return builder_.CreatePHI(builder_.getInt64Ty(), 2); });
        return limbs;
      case Instruction::Load:
        for_each_piece(instruction, [&](Value* address, Align alignment, unsigned limb, unsigned shift, Type* type) {
          Value* piece =
              builder_.CreateZExt(builder_.CreateAlignedLoad(type, address, alignment), builder_.getInt64Ty());
          limbs[limb] = builder_.CreateOr(builder_.CreateShl(piece, shift), limbs[limb]);
        });
        return limbs;
      default:
        return {count_bits(instruction)};
    }
  }

  Value* count_bits(Instruction& instruction) {
    const auto* call = dyn_cast<IntrinsicInst>(&instruction);
    const unsigned bits = bits_of(&instruction);
    switch (call != nullptr ? call->getIntrinsicID() : Intrinsic::not_intrinsic) {
      case Intrinsic::ctpop:
        return builder_.CreateUnaryIntrinsic(Intrinsic::ctpop, single(instruction, 0, false));
      case Intrinsic::ctlz:
        return builder_.CreateSub(
            builder_.CreateBinaryIntrinsic(Intrinsic::ctlz, single(instruction, 0, false), builder_.getFalse()),
            builder_.getInt64(64 - bits));
      case Intrinsic::cttz:
        return builder_.CreateBinaryIntrinsic(Intrinsic::cttz,
                                              builder_.CreateOr(single(instruction, 0, false), UINT64_MAX << bits % 64),
                                              builder_.getFalse());
      default:
        refuse(instruction);
    }
  }

  Value* compare(ICmpInst& comparison) {
    const auto limbs = [&](unsigned operand) {
      Value* value = comparison.getOperand(operand);
      return comparison.isSigned() ? signed_limbs_of(value) : limbs_of(value);
    };
    const Limbs left = limbs(0);
    const Limbs right = limbs(1);
    // The highest limb that differs decides.
    Value* result = builder_.getInt1(comparison.isTrueWhenEqual());
    for (unsigned index = 0; index < left.size(); ++index) {
      const auto predicate = index + 1 == left.size() ? comparison.getPredicate() : comparison.getUnsignedPredicate();
      result = builder_.CreateSelect(builder_.CreateICmpEQ(left[index], right[index]), result,
                                     builder_.CreateICmp(predicate, left[index], right[index]));
    }
    return result;
  }

  /// For an instruction that takes an odd value and gives none.
  void leave(Instruction& instruction) {
    Type* type = instruction.getType();
    if (auto* comparison = dyn_cast<ICmpInst>(&instruction)) {
      instruction.replaceAllUsesWith(compare(*comparison));
    } else if (isa<TruncInst, ZExtInst>(instruction)) {
      instruction.replaceAllUsesWith(builder_.CreateTrunc(limbs_of(instruction.getOperand(0)).front(), type));
    } else if (isa<SExtInst>(instruction)) {
      instruction.replaceAllUsesWith(builder_.CreateTrunc(single(instruction, 0, true), type));
    } else if (isa<UIToFPInst, SIToFPInst>(instruction)) {
      instruction.setOperand(0, single(instruction, 0, isa<SIToFPInst>(instruction)));
    } else if (isa<StoreInst>(instruction)) {
      const Limbs limbs = limbs_of(instruction.getOperand(0));
      for_each_piece(instruction, [&](Value* address, Align alignment, unsigned limb, unsigned shift, Type* piece) {
        builder_.CreateAlignedStore(builder_.CreateTrunc(builder_.CreateLShr(limbs[limb], shift), piece), address,
                                    alignment);
      });
      instruction.eraseFromParent();
    } else {
      refuse(instruction);
    }
  }

  Builder builder_;
  DenseMap<const Value*, Limbs> twins_;
  SmallVector<PHINode*> phis_;
};

}  // namespace

void expand_integer_intrinsics(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    auto* call = dyn_cast<IntrinsicInst>(&instruction);
    Builder builder(&instruction);
    if (Value* result = call != nullptr ? expand(builder, *call) : nullptr) {
      call->replaceAllUsesWith(result);
      call->eraseFromParent();
    }
  }
}

void widen_odd_integers(Function& kernel) { Widener{kernel}; }

}  // namespace tandem::kernels
