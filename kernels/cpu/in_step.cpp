#include "kernels/cpu/in_step.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/shuffles.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;
using namespace PatternMatch;

constexpr unsigned max_steps_from_id = 12;

/// Reasons about values whose lowest bits are the lane's number, and whose others are the same along the row.
class LaneCounters {
 public:
  LaneCounters(const Instruction& context, const Shapes& shapes, unsigned width)
      : body_(*context.getFunction()), shapes_(shapes), bits_(Log2_32(width)) {}

  [[nodiscard]] bool counts_lanes(const Value* value, unsigned steps = max_steps_from_id) const {
    const auto* step = dyn_cast<Instruction>(value);
    if (step == nullptr || steps == 0) {
      return value == parameter(body_, Parameter::id_0);
    }
    const auto counts = [&](unsigned operand) { return counts_lanes(step->getOperand(operand), steps - 1); };
    const APInt* mask = nullptr;
    switch (step->getOpcode()) {
      case Instruction::Trunc:
      case Instruction::ZExt:
      case Instruction::SExt:
        return step->getType()->getScalarSizeInBits() > bits_ && counts(0);
      case Instruction::Add:
      case Instruction::Or:
        return is_whole_rows(step->getOperand(0)) ? counts(1) : is_whole_rows(step->getOperand(1)) && counts(0);
      case Instruction::URem:
        return divides_by_rows(*step) && counts(0);
      case Instruction::And:
        return match(step->getOperand(1), m_APInt(mask)) && mask->countr_one() >= bits_ && counts(0);
      default:
        return false;
    }
  }

  [[nodiscard]] bool drops_lane(const Instruction& step) const {
    CmpPredicate predicate;
    const APInt* constant = nullptr;
    bool drops = false;
    if (match(&step, m_Shr(m_Value(), m_APInt(constant)))) {
      drops = constant->uge(bits_);
    } else if (match(&step, m_ICmp(predicate, m_Value(), m_APInt(constant))) && ICmpInst::isGT(predicate)) {
      drops = constant->countr_one() >= bits_;
    } else if (match(&step, m_ICmp(predicate, m_Value(), m_Value()))) {
      drops = (ICmpInst::isLT(predicate) || ICmpInst::isGE(predicate)) && is_whole_rows(step.getOperand(1));
    } else if (step.getOpcode() == Instruction::UDiv) {
      drops = divides_by_rows(step);
    } else if (step.getOpcode() == Instruction::And) {
      drops = is_whole_rows(step.getOperand(1));
    }
    return drops && counts_lanes(step.getOperand(0));
  }

 private:
  /// A first lane is computed only for a divisor that is positive as a signed number.
  [[nodiscard]] bool divides_by_rows(const Instruction& step) const {
    return match(step.getOperand(1), m_StrictlyPositive()) && is_whole_rows(step.getOperand(1));
  }

  [[nodiscard]] bool is_whole_rows(const Value* value) const {
    return value->getType()->isIntegerTy() && shapes_.of(value).same_in_row() &&
           computeKnownBits(value, body_.getDataLayout()).countMinTrailingZeros() >= bits_;
  }

  const Function& body_;
  const Shapes& shapes_;
  unsigned bits_;
};

/// One vector of a value for the whole tile, in the order of the work-items' linear ids.
Value* whole_vector(TileValues& values, Value* value) {
  const ValueList vectors(
      map_range(values.places(values.tile.rows), [&](Place place) { return values.vector(value, place); }));
  // Work-items that took another path may hold poison.
  return values.builder.CreateFreeze(vectors.size() == 1 ? vectors.front()
                                                         : concatenateVectors(values.builder, vectors));
}

}  // namespace

std::optional<SubGroupBox> sub_group_box(unsigned sub_group_width, const std::array<std::uint64_t, 3>& group_size) {
  const unsigned members = std::min<std::uint64_t>(sub_group_width, group_size[0] * group_size[1] * group_size[2]);
  const unsigned width = std::min<std::uint64_t>(members, group_size[0]);
  const bool tiles = isPowerOf2_32(members) && members % width == 0 && group_size[0] % width == 0 &&
                     group_size[1] % (members / width) == 0;
  return tiles && width > 1 ? std::optional(SubGroupBox{width, members / width}) : std::nullopt;
}

std::optional<std::int64_t> aligned_stride(const Instruction& instruction, const Shapes& shapes, unsigned width) {
  const LaneCounters counters(instruction, shapes, width);
  if (counters.counts_lanes(&instruction)) {
    return 1;
  }
  return counters.drops_lane(instruction) ? std::optional(0) : std::nullopt;
}

TileValue emit_sub_group_call(TileValues& values, const SubGroupCall& call, const Processor& processor) {
  if (call.value == nullptr) {
    return {};
  }
  if (values.shapes.of(call.value).uniform() && values.shapes.of(call.call).uniform()) {
    return {.first_lanes = {values.first_lane(call.value, 0)}};
  }
  Builder& builder = values.builder;
  const unsigned last_member = (values.tile.width() * values.tile.rows) - 1;
  Value* given = whole_vector(values, call.value);
  if (values.shapes.of(call.call).uniform()) {
    Value* source = builder.CreateAnd(builder.CreateFreeze(values.first_lane(call.source, 0)), last_member);
    return {.first_lanes = {builder.CreateExtractElement(given, source)}};
  }
  Value* sources = builder.CreateAnd(whole_vector(values, call.source), last_member);
  return {.vectors = slice(builder, permute(builder, given, sources, processor), values.tile.vectors())};
}

}  // namespace tandem::kernels::cpu
