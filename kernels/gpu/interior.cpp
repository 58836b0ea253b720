#include "kernels/gpu/interior.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <vector>

#include "kernels/portable/evolution.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

/// An edge may take this share of the extent, or in a short dimension a few units.
constexpr std::uint32_t edge_divisor = 16;
constexpr std::uint32_t few_units = 4;

/// What an instruction comes to: one of its operands, or 0 if that is absent, plus a constant.
struct Shortcut {
  std::optional<unsigned> operand;
  APInt addend;
};

/// The values that a function's integers take while its ids stay in a box.
class Ranges {
 public:
  explicit Ranges(const std::array<Argument*, 3>& ids) : ids_(ids) {
    Function& function = *ids[0]->getParent();
    DominatorTree dominators(function);
    LoopInfo loops(dominators);
    Evolution evolution(function, dominators, loops);
    const auto note = [&](Value& value) {
      const SCEV* formula = evolution.scalars.getSCEV(&value);
      known_.try_emplace(&value, evolution.scalars.getSignedRange(formula).intersectWith(
                                     evolution.scalars.getUnsignedRange(formula), ConstantRange::Signed));
    };
    for (Argument& parameter : drop_begin(function.args())) {
      note(parameter);
    }
    for (BasicBlock* block : ReversePostOrderTraversal(&function)) {
      for (Instruction& instruction : *block) {
        if (instruction.getType()->isIntegerTy()) {
          integers_.push_back(&instruction);
          if (!is_computed(instruction)) {
            note(instruction);
          }
        }
      }
    }
  }

  /// Each comes after its operands, unless it is a phi.
  [[nodiscard]] const std::vector<Instruction*>& integers() const { return integers_; }

  void assume(const Units& box) {
    for (std::size_t dimension = 0; dimension < 3; ++dimension) {
      known_.insert_or_assign(ids_[dimension],
                              ConstantRange(APInt(32, box.begin[dimension]), APInt(32, box.end[dimension])));
    }
    for (Instruction* instruction : integers_) {
      if (is_computed(*instruction)) {
        known_.insert_or_assign(instruction, compute(*instruction));
      }
    }
  }

  [[nodiscard]] std::optional<Shortcut> shortcut(const Instruction& instruction) const {
    if (!is_computed(instruction)) {
      return std::nullopt;
    }
    if (const ConstantRange range = of(&instruction); range.isSingleElement()) {
      return Shortcut{std::nullopt, range.getLower()};
    }
    if (const auto* clamp = dyn_cast<MinMaxIntrinsic>(&instruction)) {
      const CmpInst::Predicate wins = CmpInst::getNonStrictPredicate(clamp->getPredicate());
      for (const unsigned side : {0, 1}) {
        if (of(clamp->getOperand(side)).icmp(wins, of(clamp->getOperand(1 - side)))) {
          return Shortcut{side, APInt::getZero(clamp->getType()->getIntegerBitWidth())};
        }
      }
    }
    return remainder_shortcut(instruction);
  }

 private:
  static bool is_computed(const Instruction& instruction) {
    return isa<BinaryOperator, CastInst, ICmpInst, SelectInst, MinMaxIntrinsic>(instruction) &&
           instruction.getOperand(0)->getType()->isIntegerTy();
  }

  [[nodiscard]] ConstantRange of(const Value* value) const {
    if (const auto* constant = dyn_cast<ConstantInt>(value)) {
      return {constant->getValue()};
    }
    const auto found = known_.find(value);
    return found != known_.end() ? found->second : ConstantRange::getFull(value->getType()->getIntegerBitWidth());
  }

  [[nodiscard]] ConstantRange compute(const Instruction& instruction) const {
    const ConstantRange first = of(instruction.getOperand(0));
    if (const auto* cast = dyn_cast<CastInst>(&instruction)) {
      return first.castOp(cast->getOpcode(), cast->getType()->getIntegerBitWidth());
    }
    const ConstantRange second = of(instruction.getOperand(1));
    if (const auto* comparison = dyn_cast<ICmpInst>(&instruction)) {
      const bool always = first.icmp(comparison->getPredicate(), second);
      const bool never = first.icmp(comparison->getInversePredicate(), second);
      return always != never ? ConstantRange(APInt(1, always ? 1 : 0)) : ConstantRange::getFull(1);
    }
    if (isa<SelectInst>(instruction)) {
      const ConstantRange third = of(instruction.getOperand(2));
      return !first.isSingleElement() ? second.unionWith(third) : first.getLower().isOne() ? second : third;
    }
    if (const auto* clamp = dyn_cast<MinMaxIntrinsic>(&instruction)) {
      return ConstantRange::intrinsic(clamp->getIntrinsicID(), {first, second});
    }
    if (const auto* joined = dyn_cast<PossiblyDisjointInst>(&instruction); joined != nullptr && joined->isDisjoint()) {
      return first.add(second);
    }
    if (const auto unwrapped = remainder_shortcut(instruction)) {
      return first.add({unwrapped->addend});
    }
    return first.binaryOp(cast<BinaryOperator>(instruction).getOpcode(), second);
  }

  /// A remainder whose quotient is always the same is a subtraction.
  [[nodiscard]] std::optional<Shortcut> remainder_shortcut(const Instruction& instruction) const {
    using namespace PatternMatch;
    const APInt* constant = nullptr;
    const bool masks = match(&instruction, m_And(m_Value(), m_LowBitMask(constant)));
    if (!masks && !match(&instruction, m_IRem(m_Value(), m_APInt(constant)))) {
      return std::nullopt;
    }
    const APInt divisor = masks ? *constant + 1 : *constant;
    const ConstantRange dividend = of(instruction.getOperand(0));
    if (!divisor.isStrictlyPositive() || dividend.isEmptySet() || !dividend.isAllNonNegative()) {
      return std::nullopt;
    }
    const APInt quotient = dividend.getUnsignedMin().udiv(divisor);
    return quotient == dividend.getUnsignedMax().udiv(divisor) ? std::optional(Shortcut{0, -(quotient * divisor)})
                                                               : std::nullopt;
  }

  std::array<Argument*, 3> ids_;
  std::vector<Instruction*> integers_;
  DenseMap<const Value*, ConstantRange> known_;
};

Units without_edges(Units box) {
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    const std::uint32_t extent = box.end[dimension] - box.begin[dimension];
    const std::uint32_t edge = std::max(extent / edge_divisor, std::min(few_units, extent / (2 * few_units)));
    box.begin[dimension] += edge;
    box.end[dimension] -= edge;
  }
  return box;
}

/// Moves `bound` towards `limit`, by bisection, as far as `holds` stays true.
void widen(std::uint32_t& bound, std::uint32_t limit, function_ref<bool()> holds) {
  const std::int64_t direction = limit < bound ? -1 : 1;
  std::int64_t good = bound;
  std::int64_t bad = limit + direction;
  while (std::abs(bad - good) > 1) {
    bound = (good + bad) / 2;
    (holds() ? good : bad) = bound;
  }
  bound = good;
}

}  // namespace

Units confine_to_interior(const std::array<Argument*, 3>& ids, const Units& box) {
  Ranges ranges(ids);
  Units interior = without_edges(box);
  ranges.assume(interior);
  std::vector<Instruction*> removable = ranges.integers();
  const auto has_shortcut = [&](const Instruction* instruction) { return ranges.shortcut(*instruction).has_value(); };
  std::erase_if(removable, std::not_fn(has_shortcut));

  const auto all_removable = [&] {
    ranges.assume(interior);
    return all_of(removable, has_shortcut);
  };
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    widen(interior.begin[dimension], box.begin[dimension], all_removable);
    widen(interior.end[dimension], box.end[dimension], all_removable);
  }

  // Users go first, so that each is judged by the operands that it had.
  ranges.assume(interior);
  for (Instruction* instruction : reverse(removable)) {
    if (const std::optional<Shortcut> shortcut = ranges.shortcut(*instruction)) {
      IRBuilder<> builder(instruction);
      Value* addend = builder.getInt(shortcut->addend);
      instruction->replaceAllUsesWith(
          shortcut->operand ? builder.CreateAdd(instruction->getOperand(*shortcut->operand), addend) : addend);
    }
  }
  return interior;
}

}  // namespace tandem::kernels
