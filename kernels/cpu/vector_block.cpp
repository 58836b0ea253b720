#include "kernels/cpu/vector_block.hpp"

#include <llvm/Analysis/ValueTracking.h>

#include "kernels/cpu/guess.hpp"
#include "kernels/cpu/in_step.hpp"
#include "kernels/cpu/per_lane.hpp"
#include "kernels/cpu/vector_memory.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

TileValue emit_once_per_row(TileValues& values, Instruction& instruction, const Mask& mask) {
  const unsigned rows = values.rows_of(&instruction);
  const bool harmless = rows == 1 || isSafeToSpeculativelyExecute(&instruction);
  const auto as_result = [&](Value* value) { return instruction.use_empty() ? ValueList{} : ValueList{value}; };
  TileValue result;
  for (unsigned row = 0; row < rows; ++row) {
    const auto emit = [&] {
      Instruction* copy =
          emit_copy(values.builder, instruction, [&](Value* operand) { return values.first_lane(operand, row); });
      if (rows > 1 && !mask.empty()) {
        copy->dropUBImplyingAttrsAndMetadata();
      }
      return as_result(copy);
    };
    Value* wanted = harmless ? values.builder.getTrue() : values.any_active_in_row(mask, row, rows);
    result.first_lanes.append(emit_choice(values.builder, wanted, Odds::likely, emit, [&] {
      return instruction.use_empty() ? ValueList{} : ValueList{Constant::getNullValue(instruction.getType())};
    }));
  }
  return result;
}

TileValue emit_first_lanes(TileValues& values, Instruction& instruction) {
  TileValue result;
  for (unsigned row = 0; row < values.rows_of(&instruction); ++row) {
    Guess guess = emit_first_lane(values.builder, instruction, values.shapes, values.tile.width(),
                                  [&](Value* operand) { return values.first_lane(operand, row); });
    for (Value* operand : instruction.operands()) {
      if (values.shapes.of(operand).likely()) {
        guess.holds = values.builder.CreateLogicalAnd(values.holds(operand, row), guess.holds);
      }
    }
    result.first_lanes.push_back(guess.first_lane);
    result.holds.push_back(guess.holds);
  }
  return result;
}

TileValue emit_vectors(TileValues& values, Instruction& instruction) {
  TileValue result;
  for (const Place place : values.places(values.rows_of(&instruction))) {
    result.vectors.push_back(values.compute_vector(instruction, place));
  }
  return result;
}

}  // namespace

void emit_scalars(TileValues& values, Instruction& instruction, const Mask& mask) {
  const bool same_in_row = all_of(instruction.operand_values(),
                                  [&](const Value* operand) { return values.shapes.of(operand).same_in_row(); });
  values.define(&instruction,
                same_in_row ? emit_once_per_row(values, instruction, mask) : emit_first_lanes(values, instruction));
}

void emit_instructions(TileValues& values, BasicBlock& block, const Mask& mask, const AccessGroups& groups,
                       const Processor& processor) {
  for (Instruction& instruction : make_range(block.getFirstNonPHIIt(), block.getTerminator()->getIterator())) {
    if (const std::optional<SubGroupCall> call = as_sub_group_call(instruction)) {
      values.define(&instruction, emit_sub_group_call(values, *call, processor));
    } else if (!values.shapes.of(&instruction).varying()) {
      emit_scalars(values, instruction, mask);
    } else if (is_plain_access(instruction)) {
      emit_access(values, instruction, mask, groups, processor);
    } else if (works_lanewise(instruction, values.shapes)) {
      values.define(&instruction, emit_vectors(values, instruction));
    } else {
      values.define(&instruction, emit_per_lane(values, instruction, mask));
    }
  }
}

}  // namespace tandem::kernels::cpu
