#include "kernels/cpu/shapes.hpp"

#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/guess.hpp"
#include "kernels/cpu/in_step.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;
using Kind = Shape::Kind;

Shape join(Shape left, Shape right) {
  if (left.kind == Kind::unknown || right.kind == Kind::unknown) {
    return left.kind == Kind::unknown ? right : left;
  }
  const Kind kind = left.stride == right.stride ? std::max(left.kind, right.kind) : Kind::varying;
  return {kind, kind == Kind::varying ? 0 : left.stride, left.by_row || right.by_row};
}

/// The stride of an instruction that is linear in its operands, which all have strides.
std::optional<std::uint64_t> exact_stride(const Instruction& instruction, const Shapes& shapes) {
  using namespace PatternMatch;
  const auto stride = [&](const Value* value) { return static_cast<std::uint64_t>(shapes.of(value).stride); };
  if (all_of(instruction.operand_values(), [&](const Value* operand) { return stride(operand) == 0; })) {
    return 0;
  }
  const DataLayout& layout = instruction.getDataLayout();
  if (!instruction.getType()->isIntOrPtrTy() || layout.getTypeSizeInBits(instruction.getType()) > 64) {
    return std::nullopt;
  }
  const Value* left = nullptr;
  const Value* right = nullptr;
  const APInt* constant = nullptr;
  if (match(&instruction, m_AddLike(m_Value(left), m_Value(right)))) {
    return stride(left) + stride(right);
  }
  if (match(&instruction, m_Sub(m_Value(left), m_Value(right)))) {
    return stride(left) - stride(right);
  }
  if (match(&instruction, m_Not(m_Value(left)))) {
    return -stride(left);
  }
  if (match(&instruction, m_c_Mul(m_Value(left), m_APInt(constant)))) {
    return stride(left) * constant->getZExtValue();
  }
  if (match(&instruction, m_Shl(m_Value(left), m_APInt(constant))) && constant->ult(64)) {
    return stride(left) << constant->getZExtValue();
  }
  if (isa<TruncInst, FreezeInst, AddrSpaceCastInst, PtrToIntInst>(instruction) ||
      (isa<IntToPtrInst>(instruction) && instruction.getOperand(0)->getType()->isIntegerTy(64))) {
    return stride(instruction.getOperand(0));
  }
  if (const auto* select = dyn_cast<SelectInst>(&instruction)) {
    if (stride(select->getCondition()) == 0 && stride(select->getTrueValue()) == stride(select->getFalseValue())) {
      return stride(select->getTrueValue());
    }
  }
  if (const auto* address = dyn_cast<GetElementPtrInst>(&instruction)) {
    std::uint64_t total = stride(address->getPointerOperand());
    for (auto step = gep_type_begin(address); step != gep_type_end(address); ++step) {
      if (stride(step.getOperand()) != 0) {
        if (!step.getOperand()->getType()->isIntegerTy(64)) {
          return std::nullopt;
        }
        total += stride(step.getOperand()) * step.getSequentialElementStride(layout).getFixedValue();
      }
    }
    return total;
  }
  return std::nullopt;
}

}  // namespace

bool runs_per_work_item(const Instruction& instruction) {
  if (isa<FenceInst>(instruction)) {
    return false;
  }
  if (instruction.isAtomic() || instruction.isVolatile()) {
    return true;
  }
  return isa<CallInst>(instruction) && !isa<MemIntrinsic>(instruction) && instruction.mayHaveSideEffects();
}

Shapes::Shapes(const Flow& flow, Axes axes, const Assumptions& assumptions)
    : flow_(&flow), has_rows_(axes.rows.has_value()), sub_group_row_(axes.sub_group_row) {
  const Function& body = flow.function();
  shapes_[parameter(body, Parameter::id_0 + axes.lanes)] = {Kind::linear, 1, false};
  shapes_[parameter(body, Parameter::slot)] = {Kind::linear, axes.rows == axes.lanes ? 0 : 1, has_rows_};
  if (axes.rows) {
    shapes_[parameter(body, Parameter::id_0 + *axes.rows)] = {Kind::linear, 0, true};
  }
  solve(assumptions);
}

Shapes Shapes::across_group(const Flow& flow) {
  Shapes shapes(flow);
  for (const Parameter which : {Parameter::id_0, Parameter::id_1, Parameter::id_2, Parameter::slot}) {
    shapes.shapes_[parameter(flow.function(), which)] = {Kind::varying};
  }
  shapes.solve({});
  return shapes;
}

Shape Shapes::of(const Value* value) const {
  const auto found = shapes_.find(value);
  if (found != shapes_.end()) {
    return found->second;
  }
  return {isa<Instruction>(value) ? Kind::unknown : Kind::linear};
}

bool Shapes::is_masked(const BasicBlock* block) const {
  for (const FlowNode* node = &flow_->of_block(block); node != nullptr; node = flow_->enclosing(*node)) {
    if (is_entered_by_some(*node) || diverges(node->level)) {
      return true;
    }
  }
  return false;
}

// Starts from the most hopeful shapes and only ever lowers them, so it ends.
void Shapes::solve(const Assumptions& assumptions) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const FlowNode& node : flow_->nodes()) {
      if (node.loop == nullptr) {
        for (const Instruction& instruction : *node.block) {
          Shape derived = derive(instruction);
          if (assumptions.contains(&instruction)) {
            derived.kind = Kind::linear;
            derived.by_row &= !instruction.getType()->isIntegerTy(1) || derived.stride != 0;
          }
          Shape& shape = shapes_[&instruction];
          const Shape lowered = join(shape, derived);
          changed |= std::exchange(shape, lowered) != lowered;
        }
      }
      if (splits_lanes(node) && splitting_.insert(&node).second) {
        spread_divergence(node);
        changed = true;
      }
    }
  }
}

bool Shapes::splits_lanes(const FlowNode& node) const {
  if (node.loop != nullptr) {
    return diverges(node.loop);
  }
  const auto* branch = dyn_cast<BranchInst>(node.block->getTerminator());
  return branch != nullptr && branch->isConditional() && !of(branch->getCondition()).uniform();
}

void Shapes::spread_divergence(const FlowNode& branch) {
  if (branch.loop != nullptr) {
    SmallVector<BasicBlock*> exits;
    branch.loop->getUniqueExitBlocks(exits);
    merging_.insert_range(exits);
  }
  if (branch.post_dominator == nullptr && branch.level != nullptr) {
    divergent_loops_.insert(branch.level);
  }
  SmallSetVector<const FlowNode*, 8> apart;
  const auto visit_successors = [&](const FlowNode& node) {
    for (const FlowNode* next : node.successors) {
      if (next != nullptr && next != branch.post_dominator) {
        apart.insert(next);
      }
    }
  };
  visit_successors(branch);
  for (std::size_t index = 0; index < apart.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
    visit_successors(*apart[index]);
  }
  const auto merge_at = [&](const FlowNode* node) {
    // A loop is entered from its preheader alone.
    if (node != nullptr && node->loop == nullptr && node->block->getSinglePredecessor() == nullptr) {
      merging_.insert(node->block);
    }
  };
  for (const FlowNode* node : apart) {
    if (!apart.contains(node->dominator)) {
      entered_by_some_.insert(node);
      merge_at(node);
    }
  }
  merge_at(branch.post_dominator);
}

Shape Shapes::derive(const Instruction& instruction) const {
  if (const auto shuffle = as_sub_group_call(instruction);
      shuffle && shuffle->value != nullptr && sub_group_row_ != 0 &&
      (of(shuffle->value).uniform() || of(shuffle->source).uniform())) {
    return {Kind::linear};
  }
  const auto* phi = dyn_cast<PHINode>(&instruction);
  if (runs_per_work_item(instruction) || (phi != nullptr && merges_lanes(phi->getParent()))) {
    return {Kind::varying, 0, has_rows_};
  }
  if (phi != nullptr) {
    Shape shape;
    for (const Value* incoming : phi->incoming_values()) {
      shape = join(shape, of(incoming));
    }
    return shape;
  }
  Shape shape{Kind::linear};
  for (const Value* operand : instruction.operand_values()) {
    shape.kind = std::max(shape.kind, of(operand).kind);
    shape.by_row |= of(operand).by_row;
  }
  const Shape varying{Kind::varying, 0, shape.by_row};
  if (shape.varying() || (shape.likely() && !can_guess(instruction))) {
    return varying;
  }
  if (const auto stride = exact_stride(instruction, *this)) {
    shape.stride =
        *stride == 0 ? 0 : SignExtend64(*stride, instruction.getDataLayout().getTypeSizeInBits(instruction.getType()));
    return shape;
  }
  if (const auto stride = sub_group_row_ != 0 ? aligned_stride(instruction, *this, sub_group_row_) : std::nullopt) {
    shape.stride = *stride;
    return shape;
  }
  const auto stride = likely_stride(instruction, *this);
  return stride ? Shape{Kind::likely, *stride, shape.by_row} : varying;
}

}  // namespace tandem::kernels::cpu
