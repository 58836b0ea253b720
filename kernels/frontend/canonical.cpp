#include "kernels/frontend/canonical.hpp"

#include <fmt/core.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/portable/accesses.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

[[noreturn]] void refuse(const llvm::GlobalValue& symbol, const char* reason) {
  throw std::runtime_error(fmt::format("'{}' {}", llvm::demangle(symbol.getName()), reason));
}

void call_instead(llvm::User& user, llvm::Function& declared, llvm::Function& builtin) {
  auto* call = llvm::dyn_cast<llvm::CallInst>(&user);
  const bool returns_alike = declared.getReturnType() == builtin.getReturnType() ||
                             (declared.getReturnType()->isPointerTy() && builtin.getReturnType()->isPointerTy());
  if (call == nullptr || call->getCalledFunction() != &declared || !returns_alike || declared.isVarArg() ||
      declared.getFunctionType()->params() != builtin.getFunctionType()->params()) {
    refuse(builtin, "is a built-in, and the program declares it with the wrong type or takes its address");
  }
  llvm::IRBuilder<> builder(call);
  llvm::Value* result = builder.CreateCall(&builtin, llvm::to_vector_of<llvm::Value*>(call->args()));
  call->replaceAllUsesWith(builder.CreateAddrSpaceCast(result, call->getType()));
  call->eraseFromParent();
}

const char* memory_named_by(unsigned space) {
  switch (space) {
    case address_space::private_memory:
      return "private";
    case address_space::global:
    case address_space::constant:
      return "global";
    case address_space::local:
      return "local";
    default:
      return nullptr;
  }
}

}  // namespace

void redeclare_builtins(llvm::Module& module) {
  std::vector<std::pair<llvm::Function*, Builtin>> declarations;
  for (llvm::Function& function : module) {
    if (const std::optional<Builtin> builtin = as_builtin(function)) {
      declarations.emplace_back(&function, *builtin);
    }
  }
  for (const auto& [declared, builtin] : declarations) {
    declared->setName("");
    llvm::Function& replacement = declare_builtin(module, builtin);
    for (llvm::User* user : llvm::make_early_inc_range(declared->users())) {
      call_instead(*user, *declared, replacement);
    }
    declared->eraseFromParent();
  }
}

void make_dimensions_constant(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    const std::optional<Builtin> builtin = call == nullptr ? std::nullopt : as_builtin(*call->getCalledFunction());
    if (!builtin || as_builtin_call(*call)) {
      continue;
    }
    llvm::IRBuilder<> builder(call);
    const bool is_size =
        llvm::is_contained({Builtin::global_size, Builtin::group_size, Builtin::group_count}, *builtin);
    llvm::Value* result = builder.getInt64(is_size ? 1 : 0);
    for (const unsigned dimension : {2, 1, 0}) {
      llvm::Value* constant = builder.getInt32(dimension);
      llvm::Value* is_asked_for = builder.CreateICmpEQ(call->getArgOperand(0), constant);
      result = builder.CreateSelect(is_asked_for, builder.CreateCall(call->getCalledFunction(), constant), result);
    }
    call->replaceAllUsesWith(result);
    call->eraseFromParent();
  }
}

void trap_on_fatal_calls(llvm::Function& kernel) {
  for (llvm::BasicBlock& block : kernel) {
    auto* call = llvm::dyn_cast_or_null<llvm::CallInst>(block.getTerminator()->getPrevNode());
    if (call != nullptr && llvm::isa<llvm::UnreachableInst>(block.getTerminator()) && call->use_empty() &&
        !llvm::isa<llvm::IntrinsicInst>(call) && !as_builtin(*call->getCalledFunction())) {
      llvm::IRBuilder<>(call).CreateIntrinsic(llvm::Intrinsic::trap, {});
      call->eraseFromParent();
    }
  }
}

void remove_hints(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (call != nullptr && call->use_empty() &&
        (call->isAssumeLikeIntrinsic() || call->getIntrinsicID() == llvm::Intrinsic::prefetch)) {
      instruction.eraseFromParent();
    }
  }
}

void normalise_sync_scopes(llvm::Function& kernel) {
  llvm::LLVMContext& context = kernel.getContext();
  const llvm::SyncScope::ID device = context.getOrInsertSyncScopeID("device");
  const llvm::SyncScope::ID group = context.getOrInsertSyncScopeID("workgroup");
  const llvm::SyncScope::ID sub_group = context.getOrInsertSyncScopeID("subgroup");
  const llvm::SyncScope::ID narrowest = observes_groups(kernel) ? group : device;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    const std::optional<llvm::SyncScope::ID> scope = llvm::getAtomicSyncScopeID(&instruction);
    if (scope && *scope != device) {
      const bool is_narrow = *scope == group || *scope == sub_group || *scope == llvm::SyncScope::SingleThread;
      llvm::setAtomicSyncScopeID(&instruction, is_narrow ? narrowest : llvm::SyncScope::ID{llvm::SyncScope::System});
    }
  }
}

void describe_address_spaces(llvm::Function& kernel) {
  std::vector<ConfinedAccess> accesses;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    // An atomic may order accesses to other memory.
    if (!llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction) || instruction.isAtomic()) {
      continue;
    }
    const unsigned space = llvm::getLoadStoreAddressSpace(&instruction);
    if (space == address_space::constant && llvm::isa<llvm::LoadInst>(instruction) && !instruction.isVolatile()) {
      instruction.setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(kernel.getContext(), {}));
    } else if (const char* memory = memory_named_by(space)) {
      accesses.push_back({&instruction, {memory}});
    }
  }
  mark_independent(accesses);
}

void check_self_contained(const llvm::Function& kernel) {
  for (const llvm::Function& function : *kernel.getParent()) {
    if (function.isTargetIntrinsic()) {
      refuse(function, "belongs to one kind of processor, and kernels must run on all");
    }
    if (function.isDeclaration() && !function.isIntrinsic() && !as_builtin(function)) {
      refuse_undefined(function);
    }
    if (!function.isDeclaration() && &function != &kernel) {
      refuse(function, "has its address taken, and kernels cannot use function pointers");
    }
  }
  llvm::for_each(kernel.getParent()->globals(), check_usable);
}

void check_usable(const llvm::GlobalVariable& variable) {
  if (variable.isDeclaration()) {
    refuse_undefined(variable);
  }
  if (!variable.isConstant() && variable.getAddressSpace() != address_space::local) {
    refuse(variable, "is a global or static variable that is not a compile-time constant, which kernels cannot use");
  }
}

void refuse_undefined(const llvm::GlobalValue& symbol) {
  refuse(symbol, "is used by a kernel, but neither the program nor the device library defines it");
}

}  // namespace tandem::kernels
