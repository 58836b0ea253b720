#include "kernels/portable/footprints.hpp"

#include <llvm/Analysis/MemoryLocation.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PatternMatch.h>

#include <map>

#include "kernels/compile.pb.h"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/evolution.hpp"
#include "kernels/portable/form.hpp"
#include "scheduler/reach.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;
using scheduler::Term;
using Kind = Term::Kind;
using TermIndex = std::int64_t;

/// Every launch evaluates them all.
constexpr std::size_t max_terms = 400;
constexpr unsigned max_depth = 24;
constexpr std::size_t max_guards = 16;

/// Wherever the current access runs, `value` compares so with `bound`.
struct Guard {
  const SCEV* value;
  CmpInst::Predicate comparison;
  const SCEV* bound;
};

class Deriver {
 public:
  explicit Deriver(Function& kernel)
      : dominators_(kernel), loops_(dominators_), evolution_(kernel, dominators_, loops_) {
    for (const auto& [load, offset] : argument_loads(kernel)) {
      argument_offsets_[load] = offset;
    }
  }

  /// The offsets of all bytes that the access may touch, from the one pointer argument that it goes through.
  std::optional<TermIndex> offsets(const MemoryAccess& access) {
    const SCEV* address = scalars().getSCEV(access.pointer);
    const auto* base = dyn_cast<SCEVUnknown>(scalars().getPointerBase(address));
    const auto location = MemoryLocation::getOrNone(access.instruction);
    if (base == nullptr || !argument_offsets_.contains(base->getValue()) || !location || !location->Size.hasValue() ||
        terms_.size() > max_terms) {
      return std::nullopt;
    }
    find_guards(access.instruction->getParent());
    const auto last_byte = static_cast<std::int64_t>(location->Size.getValue() - 1);
    return add({Kind::add, 64, term_of(scalars().removePointerBase(address)), add({Kind::within, 64, 0, last_byte})});
  }

  TermIndex add(const Term& term) {
    const auto [found, is_new] = indices_.try_emplace({term.kind, term.bits, term.first, term.second}, terms_.size());
    if (is_new) {
      terms_.push_back(term);
    }
    return found->second;
  }

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }

 private:
  ScalarEvolution& scalars() { return evolution_.scalars; }

  void find_guards(const BasicBlock* block) {
    guards_.clear();
    known_.clear();
    for (const DomTreeNode* node = dominators_.getNode(block); node != nullptr; node = node->getIDom()) {
      const BasicBlock* before = node->getBlock()->getSinglePredecessor();
      const auto* branch = before != nullptr ? dyn_cast<BranchInst>(before->getTerminator()) : nullptr;
      // What a loop tested in its last round says nothing of the formula for all its rounds.
      if (branch != nullptr && branch->isConditional() &&
          (loops_.getLoopFor(before) == nullptr || loops_.getLoopFor(before)->contains(block))) {
        add_guard(branch->getCondition(), branch->getSuccessor(0) == node->getBlock());
      }
    }
  }

  void add_guard(Value* condition, bool holds) {
    using namespace PatternMatch;
    Value* left = nullptr;
    Value* right = nullptr;
    if (guards_.size() >= max_guards) {
      return;
    }
    if (holds ? match(condition, m_LogicalAnd(m_Value(left), m_Value(right)))
              : match(condition, m_LogicalOr(m_Value(left), m_Value(right)))) {
      add_guard(left, holds);
      add_guard(right, holds);
    } else if (auto* compare = dyn_cast<ICmpInst>(condition);
               compare != nullptr && is_narrow_integer(compare->getOperand(0)->getType())) {
      const CmpInst::Predicate comparison = holds ? compare->getPredicate() : compare->getInversePredicate();
      const SCEV* first = scalars().getSCEV(compare->getOperand(0));
      const SCEV* second = scalars().getSCEV(compare->getOperand(1));
      guards_.push_back({first, comparison, second});
      guards_.push_back({second, CmpInst::getSwappedPredicate(comparison), first});
    }
  }

  static bool is_narrow_integer(const Type* type) { return type->isIntegerTy() && type->getIntegerBitWidth() <= 64; }

  TermIndex term_of(const SCEV* value) {
    if (const auto found = known_.find(value); found != known_.end()) {
      return found->second;
    }
    const std::uint32_t bits = scalars().getTypeSizeInBits(value->getType());
    const bool understood =
        depth_ < max_depth && terms_.size() <= max_terms &&
        all_of(value->operands(), [](const SCEV* operand) { return is_narrow_integer(operand->getType()); });
    ++depth_;
    // Known before the guards are applied, since their bounds may refer back to it.
    TermIndex term = understood ? derive(value, bits) : static_range(value, bits);
    known_[value] = term;
    for (const Guard& guard : guards_) {
      if (guard.value == value && !isa<SCEVConstant>(value)) {
        term = restrict(term, bits, guard);
      }
    }
    --depth_;
    return known_[value] = term;
  }

  TermIndex restrict(TermIndex term, std::uint32_t bits, const Guard& guard) {
    // A strict comparison that holds leaves room for one more or less, so the bound wraps only where it does not
    // matter.
    const auto limit = [&](Kind kind, std::int64_t if_strict) {
      const std::int64_t step = CmpInst::isStrictPredicate(guard.comparison) ? if_strict : 0;
      return add(
          {kind, bits, term, add({Kind::add, bits, term_of(guard.bound), add({Kind::within, bits, step, step})})});
    };
    switch (guard.comparison) {
      case CmpInst::ICMP_SLT:
      case CmpInst::ICMP_SLE:
        return limit(Kind::if_at_most, -1);
      case CmpInst::ICMP_SGT:
      case CmpInst::ICMP_SGE:
        return limit(Kind::if_at_least, 1);
      case CmpInst::ICMP_ULT:
      case CmpInst::ICMP_ULE:
        return limit(Kind::if_at_most_unsigned, -1);
      case CmpInst::ICMP_EQ:
        term = limit(Kind::if_at_most, 0);
        return limit(Kind::if_at_least, 0);
      default:
        return term;
    }
  }

  TermIndex static_range(const SCEV* value, std::uint32_t bits) {
    const ConstantRange range = scalars().getSignedRange(value);
    return add({Kind::within, bits, range.getSignedMin().getSExtValue(), range.getSignedMax().getSExtValue()});
  }

  TermIndex fold(Kind kind, std::uint32_t bits, ArrayRef<const SCEV*> operands) {
    TermIndex term = term_of(operands.consume_front());
    for (const SCEV* operand : operands) {
      term = add({kind, bits, term, term_of(operand)});
    }
    return term;
  }

  TermIndex derive(const SCEV* value, std::uint32_t bits) {
    static const std::map<SCEVTypes, Kind> folds{{scAddExpr, Kind::add},
                                                 {scMulExpr, Kind::multiply},
                                                 {scUDivExpr, Kind::divide_unsigned},
                                                 {scSMinExpr, Kind::min},
                                                 {scSMaxExpr, Kind::max},
                                                 {scUMinExpr, Kind::min_unsigned},
                                                 {scSequentialUMinExpr, Kind::min_unsigned},
                                                 {scUMaxExpr, Kind::max_unsigned}};
    if (const auto found = folds.find(value->getSCEVType()); found != folds.end()) {
      return fold(found->second, bits, value->operands());
    }
    if (isa<SCEVIntegralCastExpr>(value)) {
      return add({isa<SCEVZeroExtendExpr>(value) ? Kind::zero_extend : Kind::truncate, bits,
                  term_of(value->operands().front())});
    }
    if (const auto* walk = dyn_cast<SCEVAddRecExpr>(value); walk != nullptr && walk->isAffine()) {
      const SCEV* last_round = scalars().getSymbolicMaxBackedgeTakenCount(walk->getLoop());
      if (!isa<SCEVCouldNotCompute>(last_round) && is_narrow_integer(last_round->getType())) {
        const TermIndex round = add({Kind::count_to, 64, term_of(last_round)});
        const TermIndex distance = add({Kind::multiply, bits, round, term_of(walk->getOperand(1))});
        return add({Kind::add, bits, distance, term_of(walk->getStart())});
      }
    }
    const auto* opaque = dyn_cast<SCEVUnknown>(value);
    auto* instruction = opaque != nullptr ? dyn_cast<Instruction>(opaque->getValue()) : nullptr;
    return instruction != nullptr ? derive_from(*instruction, value, bits) : static_range(value, bits);
  }

  TermIndex derive_from(Instruction& instruction, const SCEV* value, std::uint32_t bits) {
    if (const auto found = argument_offsets_.find(&instruction); found != argument_offsets_.end() && bits % 8 == 0) {
      return add({Kind::argument, bits, static_cast<std::int64_t>(found->second)});
    }
    if (const auto call = as_builtin_call(instruction)) {
      return add({Kind::builtin, bits, static_cast<std::int64_t>(call->builtin), call->dimension});
    }
    const auto of_operands = [&](Kind kind, unsigned first) {
      return fold(
          kind, bits,
          {scalars().getSCEV(instruction.getOperand(first)), scalars().getSCEV(instruction.getOperand(first + 1))});
    };
    switch (instruction.getOpcode()) {
      case Instruction::SDiv:
        return of_operands(Kind::divide, 0);
      case Instruction::SRem:
        return of_operands(Kind::remainder, 0);
      case Instruction::And:
        return of_operands(Kind::bit_and, 0);
      case Instruction::Select:
        return of_operands(Kind::either, 1);
      default:
        return static_range(value, bits);
    }
  }

  DominatorTree dominators_;
  LoopInfo loops_;
  Evolution evolution_;
  DenseMap<const Value*, std::uint64_t> argument_offsets_;
  std::vector<Term> terms_;
  std::map<std::tuple<Kind, std::uint32_t, std::int64_t, std::int64_t>, TermIndex> indices_;
  std::vector<Guard> guards_;
  /// Under the current guards.
  DenseMap<const SCEV*, TermIndex> known_;
  unsigned depth_ = 0;
};

}  // namespace

void derive_footprints(Function& kernel, KernelFacts& facts) {
  if (facts.reads_anywhere() || facts.writes_anywhere()) {
    return;
  }
  const std::vector<MemoryAccess> accesses = memory_accesses(kernel);
  Deriver deriver(kernel);
  std::size_t needed = 0;
  for (const PointerArgument& pointer : facts.pointers()) {
    std::optional<TermIndex> all;
    for (const MemoryAccess& access : accesses) {
      if (access.origins.arguments.contains(pointer.offset())) {
        const std::optional<TermIndex> offsets = deriver.offsets(access);
        all = offsets && all ? deriver.add({Kind::either, 64, *all, *offsets}) : offsets;
        if (!all) {
          break;
        }
      }
    }
    if (all) {
      const scheduler::AccessFormula formula{pointer.offset(), static_cast<std::uint32_t>(*all)};
      facts.mutable_accesses()->append(reinterpret_cast<const char*>(&formula), sizeof formula);
      needed = std::max<std::size_t>(needed, *all + 1);
    }
  }
  facts.set_terms(deriver.terms().data(), needed * sizeof(Term));
}

}  // namespace tandem::kernels
