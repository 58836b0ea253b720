#include "kernels/cpu/min_max.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>

#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/shuffles.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

// Operands of VRANGE.
constexpr unsigned select_least = 0b0100;
constexpr unsigned select_greatest = 0b0101;
constexpr unsigned current_rounding = 4;

constexpr unsigned max_values_traced = 32;

bool is_min(const IntrinsicInst& call) {
  return is_contained({Intrinsic::minnum, Intrinsic::minimumnum}, call.getIntrinsicID());
}

/// Arithmetic gives only quiet NaNs.
bool never_signals(const Value* value, SmallPtrSetImpl<const Value*>& traced) {
  using namespace PatternMatch;
  if (isa<UndefValue>(value) || match(value, m_NonNaN()) || is_min_or_max(value) ||
      isa<BinaryOperator, SIToFPInst, UIToFPInst, FPExtInst, FPTruncInst>(value) ||
      match(value, m_CombineOr(m_Intrinsic<Intrinsic::fma>(), m_Intrinsic<Intrinsic::sqrt>()))) {
    return true;
  }
  const bool passes_on = isa<PHINode, SelectInst, ShuffleVectorInst, InsertElementInst, UnaryOperator>(value) ||
                         match(value, m_FAbs(m_Value()));
  if (!passes_on || traced.size() == max_values_traced) {
    return false;
  }
  return !traced.insert(value).second || all_of(cast<User>(value)->operand_values(), [&](const Value* operand) {
    return !operand->getType()->isFPOrFPVectorTy() || never_signals(operand, traced);
  });
}

/// VRANGE skips a quiet NaN, but not a signalling one.
std::array<bool, 2> operands_that_may_signal(const IntrinsicInst& call) {
  const auto may_signal = [&](unsigned operand) {
    SmallPtrSet<const Value*, 8> traced;
    return !call.hasNoNaNs() && !never_signals(call.getArgOperand(operand), traced);
  };
  return {may_signal(0), may_signal(1)};
}

Value* emit_range(Builder& builder, const IntrinsicInst& call, std::array<bool, 2> may_signal) {
  static constexpr std::array<std::array<Intrinsic::ID, 3>, 2> instructions{
      {{Intrinsic::x86_avx512_mask_range_ps_128, Intrinsic::x86_avx512_mask_range_ps_256,
        Intrinsic::x86_avx512_mask_range_ps_512},
       {Intrinsic::x86_avx512_mask_range_pd_128, Intrinsic::x86_avx512_mask_range_pd_256,
        Intrinsic::x86_avx512_mask_range_pd_512}}};
  const unsigned element_bits = call.getType()->getScalarSizeInBits();
  const unsigned bits = std::clamp<std::uint64_t>(PowerOf2Ceil(call.getType()->getPrimitiveSizeInBits()), 128, 512);
  const unsigned length = bits / element_bits;
  return emit_by_registers(builder, ValueList(call.args()), length, [&](ValueList operands) {
    // Only now, since LLVM cannot do this to a vector that fills no register. It merges repeated steps.
    for (auto [operand, quieten] : zip_equal(operands, may_signal)) {
      operand = quieten ? builder.CreateUnaryIntrinsic(Intrinsic::canonicalize, operand) : operand;
    }
    operands.append({builder.getInt32(is_min(call) ? select_least : select_greatest),
                     PoisonValue::get(operands.front()->getType()),
                     Constant::getAllOnesValue(builder.getIntNTy(std::max(length, 8U)))});
    operands.append(bits == 512 ? 1 : 0, builder.getInt32(current_rounding));
    return builder.CreateIntrinsic(instructions[element_bits / 64][Log2_32(bits / 128)], operands);
  });
}

}  // namespace

bool is_min_or_max(const Value* value) {
  const auto* call = dyn_cast<IntrinsicInst>(value);
  return call != nullptr &&
         (is_min(*call) || is_contained({Intrinsic::maxnum, Intrinsic::maximumnum}, call->getIntrinsicID())) &&
         (call->getType()->getScalarType()->isFloatTy() || call->getType()->getScalarType()->isDoubleTy());
}

void lower_min_max(Function& function, const Processor& processor) {
  SmallVector<std::pair<IntrinsicInst*, std::array<bool, 2>>> calls;
  for (Instruction& instruction : instructions(function)) {
    if (!is_min_or_max(&instruction)) {
      continue;
    }
    if (processor.has_avx512) {
      auto* call = cast<IntrinsicInst>(&instruction);
      calls.emplace_back(call, operands_that_may_signal(*call));
    } else {
      instruction.setHasNoSignedZeros(true);
    }
  }
  for (const auto& [call, may_signal] : calls) {
    Builder builder(call);
    call->replaceAllUsesWith(emit_range(builder, *call, may_signal));
    call->eraseFromParent();
  }
}

}  // namespace tandem::kernels::cpu
