#include "kernels/frontend/arithmetic.hpp"

#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <stdexcept>

#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

/// The OpenCL built-in that does the instruction's work, or nothing if back ends handle it.
std::string_view library_function_for(const llvm::Instruction& instruction) {
  if (instruction.getOpcode() == llvm::Instruction::FRem) {
    return "fmod";
  }
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  switch (const llvm::Intrinsic::ID id = call == nullptr ? llvm::Intrinsic::not_intrinsic : call->getIntrinsicID()) {
    case llvm::Intrinsic::acos:
    case llvm::Intrinsic::asin:
    case llvm::Intrinsic::atan:
    case llvm::Intrinsic::atan2:
    case llvm::Intrinsic::cos:
    case llvm::Intrinsic::cosh:
    case llvm::Intrinsic::exp:
    case llvm::Intrinsic::exp10:
    case llvm::Intrinsic::exp2:
    case llvm::Intrinsic::frexp:
    case llvm::Intrinsic::ldexp:
    case llvm::Intrinsic::log:
    case llvm::Intrinsic::log10:
    case llvm::Intrinsic::log2:
    case llvm::Intrinsic::modf:
    case llvm::Intrinsic::pow:
    case llvm::Intrinsic::sin:
    case llvm::Intrinsic::sincos:
    case llvm::Intrinsic::sinh:
    case llvm::Intrinsic::tan:
    case llvm::Intrinsic::tanh:
      return llvm::Intrinsic::getBaseName(id).drop_front(std::string_view("llvm.").size());
    case llvm::Intrinsic::powi:
      return "pown";
    case llvm::Intrinsic::lrint:
    case llvm::Intrinsic::llrint:
      return "rint";
    case llvm::Intrinsic::lround:
    case llvm::Intrinsic::llround:
      return "round";
    default:
      return {};
  }
}

/// Calls a scalar built-in, in single precision for narrower types. One with two results returns the second through
/// a pointer.
llvm::Value* call_scalar(llvm::IRBuilder<>& builder, std::string_view name, std::vector<llvm::Value*> arguments,
                         llvm::Type* result_type) {
  const unsigned bits = arguments.front()->getType()->getScalarSizeInBits();
  if (bits > 64) {
    throw std::runtime_error(fmt::format("{} is not supported on {}-bit numbers", name, bits));
  }
  llvm::Type* real = bits == 64 ? builder.getDoubleTy() : builder.getFloatTy();
  const auto widened = [&](llvm::Type* type) { return type->isIntegerTy() ? builder.getInt32Ty() : real; };
  const auto convert = [&](llvm::Value* value, llvm::Type* type) {
    return builder.CreateCast(llvm::CastInst::getCastOpcode(value, true, type, true), value, type);
  };
  for (llvm::Value*& argument : arguments) {
    argument = convert(argument, widened(argument->getType()));
  }
  llvm::Function& caller = *builder.GetInsertBlock()->getParent();
  llvm::AllocaInst* second = nullptr;
  if (result_type->isStructTy()) {
    second =
        llvm::IRBuilder<>(&caller.getEntryBlock().front()).CreateAlloca(widened(result_type->getStructElementType(1)));
    arguments.push_back(builder.CreateAddrSpaceCast(second, builder.getPtrTy(address_space::generic)));
  }
  const auto types = llvm::to_vector(llvm::map_range(arguments, [](llvm::Value* value) { return value->getType(); }));
  llvm::Value* first = builder.CreateCall(
      caller.getParent()->getOrInsertFunction(fmt::format("__tandem_cl_{}_f{}", name, real->getScalarSizeInBits()),
                                              llvm::FunctionType::get(real, types, false)),
      arguments);
  if (second == nullptr) {
    return convert(first, result_type);
  }
  llvm::Value* pair = llvm::PoisonValue::get(result_type);
  pair = builder.CreateInsertValue(pair, convert(first, result_type->getStructElementType(0)), 0);
  llvm::Value* loaded = builder.CreateLoad(second->getAllocatedType(), second);
  return builder.CreateInsertValue(pair, convert(loaded, result_type->getStructElementType(1)), 1);
}

llvm::Value* call_library(llvm::Instruction& instruction, std::string_view name) {
  llvm::IRBuilder<> builder(&instruction);
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  const std::vector<llvm::Value*> arguments(instruction.op_begin(), instruction.op_end() - (call == nullptr ? 0 : 1));
  if (!arguments.front()->getType()->isVectorTy()) {
    return call_scalar(builder, name, arguments, instruction.getType());
  }
  auto* type = llvm::dyn_cast<llvm::FixedVectorType>(instruction.getType());
  if (type == nullptr) {
    throw std::runtime_error(fmt::format("{} is not supported on vectors", name));
  }
  llvm::Value* result = llvm::PoisonValue::get(type);
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    std::vector<llvm::Value*> scalars = arguments;
    for (llvm::Value*& value : scalars) {
      value = value->getType()->isVectorTy() ? builder.CreateExtractElement(value, lane) : value;
    }
    result = builder.CreateInsertElement(result, call_scalar(builder, name, scalars, type->getElementType()), lane);
  }
  return result;
}

void guard_division(llvm::Instruction& division) {
  llvm::IRBuilder<> builder(&division);
  llvm::Value* dividend = division.getOperand(0);
  llvm::Value* divisor = division.getOperand(1);
  llvm::Constant* one = llvm::ConstantInt::get(divisor->getType(), 1);
  const unsigned operation = division.getOpcode();
  if (operation == llvm::Instruction::UDiv || operation == llvm::Instruction::URem) {
    division.setOperand(1, builder.CreateBinaryIntrinsic(llvm::Intrinsic::umax, divisor, one));
    return;
  }
  llvm::Value* is_zero_or_minus_one = builder.CreateICmpULE(builder.CreateAdd(divisor, one), one);
  division.setOperand(1, builder.CreateSelect(is_zero_or_minus_one, one, divisor));
  if (operation == llvm::Instruction::SDiv) {
    division.setOperand(0, builder.CreateSelect(is_zero_or_minus_one, builder.CreateNeg(dividend), dividend));
  }
}

void contract(llvm::Instruction& sum) {
  for (const unsigned side : {0, 1}) {
    auto* product = llvm::dyn_cast<llvm::Instruction>(sum.getOperand(side));
    if (product == nullptr || product->getOpcode() != llvm::Instruction::FMul || !product->hasAllowContract() ||
        !product->hasOneUse() || product->getParent() != sum.getParent()) {
      continue;
    }
    llvm::IRBuilder<> builder(&sum);
    builder.setFastMathFlags(sum.getFastMathFlags() & product->getFastMathFlags());
    llvm::Value* factor = product->getOperand(0);
    llvm::Value* addend = sum.getOperand(1 - side);
    if (sum.getOpcode() == llvm::Instruction::FSub) {
      llvm::Value*& subtracted = side == 0 ? addend : factor;
      subtracted = builder.CreateFNeg(subtracted);
    }
    sum.replaceAllUsesWith(
        builder.CreateIntrinsic(llvm::Intrinsic::fmuladd, {sum.getType()}, {factor, product->getOperand(1), addend}));
    sum.eraseFromParent();
    product->eraseFromParent();
    return;
  }
}

}  // namespace

bool call_library_for_maths(llvm::Module& module) {
  bool changed = false;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (const std::string_view name = library_function_for(instruction); !name.empty()) {
        instruction.replaceAllUsesWith(call_library(instruction, name));
        instruction.eraseFromParent();
        changed = true;
      }
    }
  }
  return changed;
}

void make_division_safe(llvm::Function& function) {
  namespace match = llvm::PatternMatch;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (instruction.isIntDivRem() && !match::match(instruction.getOperand(1), match::m_StrictlyPositive())) {
      guard_division(instruction);
    }
  }
}

void narrow_truncated_sums(llvm::Function& kernel) {
  namespace match = llvm::PatternMatch;
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    llvm::Value* narrow = nullptr;
    llvm::Value* wide = nullptr;
    const auto sum = match::m_c_Add(match::m_ZExtOrSExt(match::m_Value(narrow)), match::m_Value(wide));
    if (match::match(&instruction, match::m_Trunc(sum)) && narrow->getType() == instruction.getType()) {
      llvm::IRBuilder<> builder(&instruction);
      instruction.replaceAllUsesWith(builder.CreateAdd(narrow, builder.CreateTrunc(wide, narrow->getType())));
      instruction.eraseFromParent();
    }
  }
}

void make_contraction_explicit(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    const unsigned operation = instruction.getOpcode();
    if ((operation == llvm::Instruction::FAdd || operation == llvm::Instruction::FSub) &&
        instruction.hasAllowContract()) {
      contract(instruction);
    }
  }
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    if (llvm::isa<llvm::FPMathOperator>(instruction)) {
      instruction.setHasAllowContract(false);
    }
  }
}

}  // namespace tandem::kernels
