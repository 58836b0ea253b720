#include "kernels/portable/form.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>

namespace tandem::kernels {
namespace {

/// In the order of the enumerators.
constexpr std::array<llvm::StringLiteral, 14> builtin_names{
    "__tandem_global_id",  "__tandem_local_id",     "__tandem_group_id",      "__tandem_global_size",
    "__tandem_group_size", "__tandem_group_count",  "__tandem_global_offset", "__tandem_dimensions",
    "__tandem_barrier",    "__tandem_local_memory", "__tandem_has_halves",    "__tandem_sub_group_barrier",
    "__tandem_shuffle_32", "__tandem_shuffle_64"};

llvm::FunctionType* builtin_type(llvm::LLVMContext& context, Builtin builtin) {
  llvm::Type* word = llvm::Type::getInt32Ty(context);
  llvm::Type* wide = llvm::Type::getInt64Ty(context);
  switch (builtin) {
    case Builtin::dimensions:
    case Builtin::has_halves:
      return llvm::FunctionType::get(word, false);
    case Builtin::barrier:
      return llvm::FunctionType::get(llvm::Type::getVoidTy(context), false);
    case Builtin::local_memory:
      return llvm::FunctionType::get(llvm::PointerType::get(context, address_space::local), false);
    case Builtin::sub_group_barrier:
      return llvm::FunctionType::get(llvm::Type::getVoidTy(context), {word, word}, false);
    case Builtin::shuffle_32:
      return llvm::FunctionType::get(word, {word, word, word, word}, false);
    case Builtin::shuffle_64:
      return llvm::FunctionType::get(wide, {word, word, wide, word}, false);
    default:
      return llvm::FunctionType::get(wide, {word}, false);
  }
}

}  // namespace

std::optional<Builtin> as_builtin(const llvm::Function& function) {
  const auto* found = std::ranges::find(builtin_names, function.getName());
  if (found == builtin_names.end()) {
    return std::nullopt;
  }
  return static_cast<Builtin>(found - builtin_names.begin());
}

llvm::Function& declare_builtin(llvm::Module& module, Builtin builtin) {
  const llvm::StringRef name = builtin_names.at(static_cast<std::size_t>(builtin));
  if (llvm::Function* declared = module.getFunction(name)) {
    return *declared;
  }
  auto* function =
      llvm::Function::Create(builtin_type(module.getContext(), builtin), llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  function->setWillReturn();
  function->setDoesNotFreeMemory();
  if (is_collective(builtin)) {
    function->setConvergent();
    function->addFnAttr(llvm::Attribute::NoMerge);
    if (!function->getReturnType()->isVoidTy()) {
      function->setOnlyAccessesInaccessibleMemory();
    }
  } else {
    function->setDoesNotAccessMemory();
    function->setNoSync();
    function->setSpeculatable();
    function->addRetAttr(llvm::Attribute::NoUndef);
  }
  return *function;
}

std::optional<BuiltinCall> as_builtin_call(const llvm::Value& value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&value);
  if (call == nullptr || call->getCalledFunction() == nullptr) {
    return std::nullopt;
  }
  const std::optional<Builtin> builtin = as_builtin(*call->getCalledFunction());
  if (!builtin) {
    return std::nullopt;
  }
  if (call->arg_size() != 1) {
    return BuiltinCall{*builtin};
  }
  const auto* dimension = llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(0));
  if (dimension == nullptr || dimension->uge(3)) {
    return std::nullopt;
  }
  return BuiltinCall{*builtin, static_cast<unsigned>(dimension->getZExtValue())};
}

bool observes_groups(const llvm::Function& kernel) {
  const auto is_local_variable = [](const llvm::GlobalVariable& variable) {
    return variable.getAddressSpace() == address_space::local;
  };
  const auto observes = [](const llvm::Instruction& instruction) {
    const std::optional<BuiltinCall> call = as_builtin_call(instruction);
    return call && !llvm::is_contained({Builtin::global_id, Builtin::global_size, Builtin::global_offset,
                                        Builtin::dimensions, Builtin::has_halves},
                                       call->builtin);
  };
  return llvm::any_of(kernel.getParent()->globals(), is_local_variable) ||
         llvm::any_of(llvm::instructions(kernel), observes);
}

std::vector<ArgumentLoad> argument_loads(llvm::Function& kernel) {
  const llvm::DataLayout& layout = kernel.getDataLayout();
  std::vector<ArgumentLoad> loads;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
      llvm::APInt offset(layout.getIndexTypeSizeInBits(load->getPointerOperandType()), 0);
      const llvm::Value* base =
          load->getPointerOperand()->stripAndAccumulateConstantOffsets(layout, offset, /*AllowNonInbounds=*/true);
      if (base == kernel.getArg(0) && offset.isNonNegative()) {
        loads.push_back({load, offset.getZExtValue()});
      }
    }
  }
  return loads;
}

}  // namespace tandem::kernels
