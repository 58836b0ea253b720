#include "client/cpp/driver/long_double.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <map>

#include "client/cpp/driver/restrictions.hpp"

namespace tandem::driver {
namespace {

using llvm::dyn_cast;
using llvm::Function;
using llvm::Instruction;
using llvm::isa;
using llvm::Value;

static_assert(std::numeric_limits<long double>::digits == 64, "constants are folded with this machine's x87 numbers");

bool is_wide(const Value* value) { return value->getType()->getScalarType()->isX86_FP80Ty(); }

bool has_wide_value(const Instruction& instruction) {
  return is_wide(&instruction) || llvm::any_of(instruction.operand_values(), is_wide);
}

/// Null unless the instruction calls a function of this module.
Function* callee_of(const Instruction& instruction) {
  const auto* call = dyn_cast<llvm::CallBase>(&instruction);
  auto* callee =
      call != nullptr ? dyn_cast<Function>(call->getCalledOperand()->stripPointerCastsAndAliases()) : nullptr;
  return callee != nullptr && !callee->isDeclaration() ? callee : nullptr;
}

void inline_all_calls(Function& function) {
  std::vector<Instruction*> pending;
  llvm::append_range(pending, llvm::make_pointer_range(llvm::instructions(function)));
  std::erase_if(pending, [](const Instruction* instruction) { return callee_of(*instruction) == nullptr; });
  while (!pending.empty()) {
    auto& call = llvm::cast<llvm::CallBase>(*pending.back());
    pending.pop_back();
    if (Function* callee = callee_of(call)) {
      call.setCalledOperand(callee);
      llvm::InlineFunctionInfo inlined;
      llvm::InlineFunction(call, inlined);
      llvm::append_range(pending, inlined.InlinedCallSites);
    }
  }
}

void simplify_variables_and_branches(Function& function) {
  llvm::FunctionAnalysisManager analyses;
  analyses.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return llvm::TargetIRAnalysis(); });
  analyses.registerPass([] { return llvm::AssumptionAnalysis(); });
  analyses.registerPass([] { return llvm::DominatorTreeAnalysis(); });
  llvm::FunctionPassManager passes;
  passes.addPass(llvm::SROAPass(llvm::SROAOptions::PreserveCFG));
  passes.addPass(llvm::SimplifyCFGPass());
  passes.run(function, analyses);
}

/// For a function of one or two constants, such as llvm.acos.f80, which LLVM does not fold at this width.
Value* computed_by_host(const llvm::IntrinsicInst& call) {
  using Words = std::array<std::uint64_t, 2>;
  std::vector<long double> values;
  for (const Value* argument : call.args()) {
    if (!isa<llvm::ConstantFP>(argument) || !is_wide(argument)) {
      return nullptr;
    }
    const llvm::APInt bits = llvm::cast<llvm::ConstantFP>(argument)->getValueAPF().bitcastToAPInt();
    values.push_back(std::bit_cast<long double>(Words{bits.getRawData()[0], bits.getRawData()[1]}));
  }
  const std::string name = llvm::Intrinsic::getBaseName(call.getIntrinsicID()).rsplit('.').second.str() + 'l';
  void* const function = dlsym(RTLD_DEFAULT, name.c_str());
  if (function == nullptr || !is_wide(&call) || values.empty() || values.size() > 2) {
    return nullptr;
  }
  const long double result =
      values.size() == 1 ? reinterpret_cast<long double (*)(long double)>(function)(values[0])
                         : reinterpret_cast<long double (*)(long double, long double)>(function)(values[0], values[1]);
  Words words{};
  std::memcpy(words.data(), &result, 10);
  return llvm::ConstantFP::get(call.getContext(), {llvm::APFloat::x87DoubleExtended(), llvm::APInt(80, words)});
}

bool is_exact_double(const Value* value) {
  if (const auto* constant = dyn_cast<llvm::ConstantFP>(value)) {
    return llvm::ConstantFP::isValueValidForType(llvm::Type::getDoubleTy(value->getContext()), constant->getValueAPF());
  }
  return isa<llvm::FPExtInst>(value) || (isa<llvm::SIToFPInst, llvm::UIToFPInst>(value) &&
                                         llvm::cast<llvm::CastInst>(value)->getSrcTy()->getScalarSizeInBits() <= 32);
}

/// What gives the same result with fewer wide values in the end, or null.
Value* narrowed(Instruction& instruction) {
  if (instruction.getType()->isVectorTy()) {
    return nullptr;
  }
  llvm::IRBuilder<> builder(&instruction);
  const auto as_double = [&](Value* value) {
    auto* cast = dyn_cast<llvm::CastInst>(value);
    return cast != nullptr ? builder.CreateCast(cast->getOpcode(), cast->getOperand(0), builder.getDoubleTy())
                           : builder.CreateFPTrunc(value, builder.getDoubleTy());
  };
  const auto takes_doubles = [](const Instruction& user) {
    return llvm::all_of(user.operand_values(), is_exact_double);
  };
  if (const auto* test = dyn_cast<llvm::FCmpInst>(&instruction); test != nullptr && takes_doubles(*test)) {
    return builder.CreateFCmp(test->getPredicate(), as_double(test->getOperand(0)), as_double(test->getOperand(1)));
  }
  if (!isa<llvm::LoadInst>(instruction) && (!isa<llvm::FPTruncInst>(instruction) || is_wide(&instruction))) {
    return nullptr;
  }
  Value* const source = instruction.getOperand(0);
  // Loading both sides of a choice, as std::max makes, is safe: a wide load that does not fold is refused.
  const auto to_result = [&](Value* value) {
    return value->getType()->isPointerTy() ? builder.CreateLoad(instruction.getType(), value)
                                           : builder.CreateFPTrunc(value, instruction.getType());
  };
  if (auto* choice = dyn_cast<llvm::SelectInst>(source)) {
    return builder.CreateSelect(choice->getCondition(), to_result(choice->getTrueValue()),
                                to_result(choice->getFalseValue()));
  }
  if (auto* step = dyn_cast<llvm::BinaryOperator>(source); step != nullptr && takes_doubles(*step)) {
    return to_result(
        builder.CreateBinOp(step->getOpcode(), as_double(step->getOperand(0)), as_double(step->getOperand(1))));
  }
  return is_exact_double(source) ? to_result(as_double(source)) : nullptr;
}

Value* replacement_for(Instruction& instruction) {
  const bool wide = has_wide_value(instruction);
  // Devices have their own maths for float and double, which this machine's must not replace.
  if (!wide && isa<llvm::CallBase>(instruction)) {
    return nullptr;
  }
  if (Value* simpler = llvm::simplifyInstruction(&instruction, instruction.getDataLayout());
      simpler != nullptr || !wide) {
    return simpler;
  }
  const auto* call = dyn_cast<llvm::IntrinsicInst>(&instruction);
  return call != nullptr ? computed_by_host(*call) : narrowed(instruction);
}

void fold(Function& function) {
  for (bool changed = true; changed;) {
    simplify_variables_and_branches(function);
    changed = false;
    for (llvm::BasicBlock& block : function) {
      for (Instruction& instruction : llvm::make_early_inc_range(block)) {
        if (Value* replacement = instruction.use_empty() ? nullptr : replacement_for(instruction)) {
          instruction.replaceAllUsesWith(replacement);
          changed = true;
        }
        if (llvm::isInstructionTriviallyDead(&instruction)) {
          instruction.eraseFromParent();
          changed = true;
        }
      }
    }
  }
}

/// Stores constants as integers.
void split_stores(Function& function) {
  for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* store = dyn_cast<llvm::StoreInst>(&instruction);
    const auto* constant = store != nullptr ? dyn_cast<llvm::ConstantFP>(store->getValueOperand()) : nullptr;
    if (constant != nullptr && is_wide(constant)) {
      llvm::IRBuilder<> builder(store);
      const llvm::APInt bits = constant->getValueAPF().bitcastToAPInt();
      for (const auto [offset, bytes] : {std::pair(0U, 8U), {8U, 2U}}) {
        builder.CreateAlignedStore(builder.getInt(bits.extractBits(8 * bytes, 8 * offset)),
                                   builder.CreateConstGEP1_32(builder.getInt8Ty(), store->getPointerOperand(), offset),
                                   llvm::commonAlignment(store->getAlign(), offset), store->isVolatile());
      }
      store->eraseFromParent();
    }
  }
}

/// Folds the callees and then the function, and returns whether it keeps a wide value, which its callers may yet fold.
bool keeps_wide_values(Function& function, std::map<const Function*, bool>& known) {
  if (const auto found = known.find(&function); found != known.end()) {
    return found->second;
  }
  bool has_any = false;
  for (const Instruction& instruction : llvm::instructions(function)) {
    Function* const callee = callee_of(instruction);
    has_any |= (callee != nullptr && keeps_wide_values(*callee, known)) || has_wide_value(instruction);
  }
  if (has_any) {
    inline_all_calls(function);
    fold(function);
  }
  return known[&function] = has_any && llvm::any_of(llvm::instructions(function), has_wide_value);
}

}  // namespace

void remove_long_double(const std::vector<Function*>& roots) {
  std::map<const Function*, bool> known;
  for (Function* root : roots) {
    if (!keeps_wide_values(*root, known)) {
      continue;
    }
    split_stores(*root);
    for (const Instruction& instruction : llvm::instructions(*root)) {
      if (has_wide_value(instruction) && !isa<llvm::PHINode>(instruction)) {
        refuse_at({&instruction}, "read or compute a long double that is not a constant; use double");
      }
    }
  }
}

std::string without_long_double_types(std::string_view text) {
  std::string result;
  for (std::size_t found = 0; (found = text.find(long_double_type)) != std::string_view::npos;) {
    result.append(text.substr(0, found)).append("<2 x i64>");
    text.remove_prefix(found + long_double_type.size());
    // A constant has 4 hexadecimal digits of sign and exponent, and then 16 of significand.
    if (text.starts_with(" 0xK")) {
      result += fmt::format(" <i64 u0x{}, i64 u0x{}>", text.substr(8, 16), text.substr(4, 4));
      text.remove_prefix(24);
    }
  }
  return result.append(text);
}

}  // namespace tandem::driver
