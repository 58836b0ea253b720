#include "kernels/cpu/building.hpp"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace tandem::kernels::cpu {

using namespace llvm;

constexpr StringLiteral hidden_prefix = "tandem.hidden.";

BasicBlock* new_block(Builder& builder, const Twine& name) {
  return BasicBlock::Create(builder.getContext(), name, builder.GetInsertBlock()->getParent());
}

AllocaInst* new_variable(Builder& builder, Type* type) {
  BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  return Builder(&entry, entry.begin()).CreateAlloca(type);
}

ValueList emit_choice(Builder& builder, Value* condition, Odds odds, function_ref<ValueList()> then,
                      function_ref<ValueList()> otherwise) {
  if (auto* known = dyn_cast<ConstantInt>(condition)) {
    return known->isOne() ? then() : otherwise();
  }
  BasicBlock* then_block = new_block(builder, "then");
  BasicBlock* else_block = new_block(builder, "else");
  BasicBlock* join = new_block(builder, "join");
  builder.CreateCondBr(condition, then_block, else_block,
                       odds == Odds::likely ? MDBuilder(builder.getContext()).createLikelyBranchWeights() : nullptr);
  const auto emit_arm = [&](BasicBlock*& block, function_ref<ValueList()> arm) {
    builder.SetInsertPoint(block);
    ValueList results = arm();
    block = builder.GetInsertBlock();
    builder.CreateBr(join);
    return results;
  };
  const ValueList then_results = emit_arm(then_block, then);
  const ValueList else_results = emit_arm(else_block, otherwise);
  builder.SetInsertPoint(join);
  ValueList merged;
  for (auto [then_result, else_result] : zip_equal(then_results, else_results)) {
    PHINode* phi = builder.CreatePHI(then_result->getType(), 2);
    phi->addIncoming(then_result, then_block);
    phi->addIncoming(else_result, else_block);
    merged.push_back(phi);
  }
  return merged;
}

void emit_if(Builder& builder, Value* condition, function_ref<void()> then, function_ref<void()> otherwise) {
  const auto without_results = [](function_ref<void()> arm) {
    return [arm] {
      if (arm) {
        arm();
      }
      return ValueList{};
    };
  };
  emit_choice(builder, condition, Odds::even, without_results(then), without_results(otherwise));
}

void emit_for(Builder& builder, Value* begin, Value* end, std::int64_t step, function_ref<void(Value*)> body) {
  emit_if(builder, builder.CreateICmpSLT(begin, end), [&] {
    BasicBlock* before = builder.GetInsertBlock();
    BasicBlock* loop = new_block(builder, "for");
    builder.CreateBr(loop);
    builder.SetInsertPoint(loop);
    PHINode* index = builder.CreatePHI(builder.getInt64Ty(), 2);
    index->addIncoming(begin, before);
    body(index);
    Value* next = builder.CreateNSWAdd(index, builder.getInt64(step));
    index->addIncoming(next, builder.GetInsertBlock());
    BasicBlock* after = new_block(builder, "for.end");
    builder.CreateCondBr(builder.CreateICmpSLT(next, end), loop, after);
    builder.SetInsertPoint(after);
  });
}

void emit_for_active_lanes(Builder& builder, Value* mask, function_ref<void(Value*)> body) {
  const unsigned lanes = cast<FixedVectorType>(mask->getType())->getNumElements();
  Value* bits =
      builder.CreateZExt(builder.CreateBitCast(mask, builder.getIntNTy(lanes)), builder.getIntNTy(alignTo(lanes, 64)));
  emit_if(builder, builder.CreateIsNotNull(bits), [&] {
    BasicBlock* before = builder.GetInsertBlock();
    BasicBlock* loop = new_block(builder, "lane");
    builder.CreateBr(loop);
    builder.SetInsertPoint(loop);
    PHINode* left = builder.CreatePHI(bits->getType(), 2);
    left->addIncoming(bits, before);
    body(builder.CreateTrunc(builder.CreateBinaryIntrinsic(Intrinsic::cttz, left, builder.getTrue()),
                             builder.getInt64Ty()));
    Value* rest = builder.CreateAnd(left, builder.CreateSub(left, ConstantInt::get(left->getType(), 1)));
    left->addIncoming(rest, builder.GetInsertBlock());
    BasicBlock* after = new_block(builder, "lane.end");
    builder.CreateCondBr(builder.CreateIsNotNull(rest), loop, after);
    builder.SetInsertPoint(after);
  });
}

Value* emit_repeated_byte(Builder& builder, Value* byte, IntegerType* type) {
  return builder.CreateMul(builder.CreateZExt(byte, type),
                           builder.getInt(APInt::getSplat(type->getBitWidth(), APInt(8, 1))));
}

Value* emit_hidden(Builder& builder, Value* value) {
  std::string name(hidden_prefix);
  raw_string_ostream(name) << *value->getType();
  Module& module = *builder.GetInsertBlock()->getModule();
  auto* identity = cast<Function>(module.getOrInsertFunction(name, value->getType(), value->getType()).getCallee());
  identity->setDoesNotAccessMemory();
  identity->setDoesNotThrow();
  identity->setWillReturn();
  return builder.CreateCall(identity, value);
}

void reveal_hidden(Module& module) {
  for (Function& function : module) {
    if (function.getName().starts_with(hidden_prefix)) {
      for (User* call : make_early_inc_range(function.users())) {
        call->replaceAllUsesWith(call->getOperand(0));
        cast<CallInst>(call)->eraseFromParent();
      }
    }
  }
}

Instruction* emit_copy(Builder& builder, const Instruction& original, function_ref<Value*(Value*)> operand) {
  Instruction* copy = original.clone();
  for (Use& use : copy->operands()) {
    use.set(operand(use.get()));
  }
  return builder.Insert(copy);
}

}  // namespace tandem::kernels::cpu
