#include "kernels/cpu/wide_indices.hpp"

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "kernels/cpu/building.hpp"
#include "kernels/cpu/shapes.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

class Widener {
 public:
  Value* widen(Value* narrow, bool is_signed) {
    if (Value* known = wide_[is_signed].lookup(narrow)) {
      return known;
    }
    Value* wide = rebuild(narrow, is_signed);
    wide_[is_signed][narrow] = wide;
    return wide;
  }

 private:
  Value* rebuild(Value* narrow, bool is_signed) {
    Builder builder(narrow->getContext());
    Type* type = builder.getInt64Ty();
    auto* instruction = dyn_cast<Instruction>(narrow);
    if (instruction == nullptr) {
      return builder.CreateIntCast(narrow, type, is_signed);
    }
    if (auto* phi = dyn_cast<PHINode>(instruction)) {
      builder.SetInsertPoint(phi);
      PHINode* wide = builder.CreatePHI(type, phi->getNumIncomingValues());
      wide_[is_signed][narrow] = wide;
      for (BasicBlock* from : phi->blocks()) {
        wide->addIncoming(widen(phi->getIncomingValueForBlock(from), is_signed), from);
      }
      return wide;
    }
    builder.SetInsertPoint(instruction->getNextNode());
    const auto operand = [&](unsigned index) { return widen(instruction->getOperand(index), is_signed); };
    const auto combine = [&](Instruction::BinaryOps operation) {
      Value* left = operand(0);
      return builder.CreateBinOp(operation, left, operand(1));
    };
    if (auto* cut = dyn_cast<TruncInst>(instruction)) {
      if (cut->getSrcTy() == type && (is_signed ? cut->hasNoSignedWrap() : cut->hasNoUnsignedWrap())) {
        return cut->getOperand(0);
      }
    } else if (isa<OverflowingBinaryOperator>(instruction)) {
      if (is_signed ? instruction->hasNoSignedWrap() : instruction->hasNoUnsignedWrap()) {
        return combine(cast<BinaryOperator>(instruction)->getOpcode());
      }
    } else if (auto* bits = dyn_cast<PossiblyDisjointInst>(instruction); bits != nullptr && bits->isDisjoint()) {
      return combine(Instruction::Add);
    } else if (auto* bound = dyn_cast<MinMaxIntrinsic>(instruction);
               bound != nullptr && bound->isSigned() == is_signed) {
      Value* left = operand(0);
      return builder.CreateBinaryIntrinsic(bound->getIntrinsicID(), left, operand(1));
    } else if (auto* select = dyn_cast<SelectInst>(instruction)) {
      Value* chosen = operand(1);
      return builder.CreateSelect(select->getCondition(), chosen, operand(2));
    }
    return builder.CreateIntCast(narrow, type, is_signed);
  }

  std::array<DenseMap<Value*, Value*>, 2> wide_;
};

}  // namespace

void widen_indices(Function& body) {
  const Flow flow(body);
  const std::array by_axis{Shapes(flow, {0}), Shapes(flow, {1}), Shapes(flow, {2})};
  SmallVector<CastInst*> extensions;
  for (Instruction& instruction : instructions(body)) {
    if (isa<SExtInst, ZExtInst>(instruction) && instruction.getType()->isIntegerTy(64) &&
        any_of(by_axis, [&](const Shapes& shapes) { return shapes.of(&instruction).stride != 0; })) {
      extensions.push_back(cast<CastInst>(&instruction));
    }
  }
  Widener widener;
  for (CastInst* extension : extensions) {
    extension->replaceAllUsesWith(
        widener.widen(extension->getOperand(0), isa<SExtInst>(extension) || extension->hasNonNeg()));
  }
}

void share_loop_offsets(Function& body) {
  const Flow flow(body);
  const Shapes shapes = Shapes::across_group(flow);
  const Shapes along_lanes(flow, {});
  const auto is_shared = [&](const Value* value) { return shapes.of(value).uniform(); };
  SmallVector<std::tuple<const Loop*, PHINode*, Instruction*>> variables;
  for (const Loop* loop : flow.loops().getLoopsInPreorder()) {
    for (PHINode& phi : loop->getHeader()->phis()) {
      auto* next = dyn_cast<Instruction>(phi.getIncomingValueForBlock(loop->getLoopLatch()));
      if (next != nullptr && !is_shared(&phi) &&
          !along_lanes.of(phi.getIncomingValueForBlock(loop->getLoopPreheader())).varying() &&
          phi.getType()->isIntOrPtrTy() && (next->getOpcode() == Instruction::Add || isa<GetElementPtrInst>(next)) &&
          count(next->operand_values(), &phi) == 1 &&
          all_of(next->operand_values(), [&](const Value* operand) { return operand == &phi || is_shared(operand); })) {
        variables.emplace_back(loop, &phi, next);
      }
    }
  }
  for (const auto& [loop, phi, next] : variables) {
    Builder builder(next);
    const bool is_pointer = phi->getType()->isPointerTy();
    Value* step = is_pointer ? emitGEPOffset(&builder, body.getDataLayout(), next, true)
                             : next->getOperand(next->getOperand(0) == phi ? 1 : 0);
    PHINode* offset = Builder(phi).CreatePHI(step->getType(), 2);
    offset->addIncoming(ConstantInt::get(step->getType(), 0), loop->getLoopPreheader());
    offset->addIncoming(builder.CreateAdd(offset, step), loop->getLoopLatch());
    builder.SetInsertPoint(loop->getHeader()->getFirstInsertionPt());
    Value* start = phi->getIncomingValueForBlock(loop->getLoopPreheader());
    phi->replaceAllUsesWith(is_pointer ? builder.CreatePtrAdd(start, offset) : builder.CreateAdd(start, offset));
    phi->eraseFromParent();
  }
}

}  // namespace tandem::kernels::cpu
