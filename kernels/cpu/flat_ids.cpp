#include "kernels/cpu/flat_ids.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;
using namespace PatternMatch;

/// A value as two parts with no bit in common.
struct Parts {
  /// Depends on nothing but the first id.
  Value* id = nullptr;
  Value* rest = nullptr;
};

/// Whether the instruction moves, drops or keeps each bit of its first operand, whatever the other bits are.
bool is_bitwise(const Instruction& instruction) {
  return isa<TruncInst, ZExtInst>(instruction) || match(&instruction, m_And(m_Value(), m_ConstantInt())) ||
         match(&instruction, m_LogicalShift(m_Value(), m_ConstantInt()));
}

Value* apply(const Instruction& step, Value* part, Builder& builder) {
  const APInt* mask = nullptr;
  if (match(&step, m_And(m_Value(), m_APInt(mask))) &&
      (computeKnownBits(part, step.getDataLayout()).Zero | *mask).isAllOnes()) {
    return part;
  }
  Instruction* copy = builder.Insert(step.clone());
  copy->setOperand(0, part);
  // What else is promised of the whole holds for each part.
  if (isa<TruncInst, OverflowingBinaryOperator>(copy) && !copy->hasNoUnsignedWrap()) {
    copy->setHasNoSignedWrap(false);
  }
  return computeKnownBits(copy, step.getDataLayout()).isZero() ? Constant::getNullValue(step.getType())
                                                               : static_cast<Value*>(copy);
}

/// The bits of `part` that an `or` with a constant does not set anyway.
Value* without_bits(Value* part, const Instruction& step, Builder& builder) {
  return apply(*builder.Insert(BinaryOperator::CreateAnd(part, builder.CreateNot(step.getOperand(1)))), part, builder);
}

}  // namespace

void split_flat_ids(Function& body) {
  const auto id = m_TruncOrSelf(m_Specific(parameter(body, Parameter::id_0)));
  DenseMap<const Value*, Parts> split;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&body)) {
    for (Instruction& instruction : *block) {
      if (Parts parts; match(&instruction, m_c_DisjointOr(m_CombineAnd(id, m_Value(parts.id)), m_Value(parts.rest)))) {
        split[&instruction] = parts;
      }
      const bool sets_bits = match(&instruction, m_Or(m_Value(), m_ConstantInt()));
      if ((!sets_bits && !is_bitwise(instruction)) || !split.contains(instruction.getOperand(0))) {
        continue;
      }
      Builder builder(&instruction);
      const Parts before = split[instruction.getOperand(0)];
      const Parts after{
          sets_bits ? without_bits(before.id, instruction, builder) : apply(instruction, before.id, builder),
          apply(instruction, before.rest, builder)};
      Value* result = &instruction;
      if (isa<Constant>(after.id) || after.id == before.id) {
        result = builder.CreateOr(after.rest, after.id, "", /*IsDisjoint=*/true);
        instruction.replaceAllUsesWith(result);
      }
      if (!isa<Constant>(after.id)) {
        split[result] = after;
      }
    }
  }
}

}  // namespace tandem::kernels::cpu
