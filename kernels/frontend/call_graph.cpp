#include "kernels/frontend/call_graph.hpp"

#include <fmt/core.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <stdexcept>

#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

constexpr std::uint64_t max_inlined_instructions = 2'000'000;

/// The functions, variables and compound constants that `constant` mentions directly.
std::vector<llvm::Constant*> mentioned_by(llvm::Constant& constant) {
  llvm::SetVector<llvm::Constant*, std::vector<llvm::Constant*>> mentioned;
  const auto add_operands = [&](llvm::User& user) {
    for (llvm::Value* operand : user.operands()) {
      if (llvm::isa<llvm::GlobalValue, llvm::ConstantExpr, llvm::ConstantAggregate>(operand)) {
        mentioned.insert(llvm::cast<llvm::Constant>(operand));
      }
    }
  };
  if (auto* function = llvm::dyn_cast<llvm::Function>(&constant)) {
    llvm::for_each(llvm::instructions(*function), add_operands);
  } else {
    add_operands(constant);
  }
  return mentioned.takeVector();
}

[[noreturn]] void refuse(const llvm::Function& function, const std::string& reason) {
  throw std::runtime_error(fmt::format("'{}' {}", llvm::demangle(function.getName()), reason));
}

const llvm::Function& direct_callee(const llvm::CallBase& call) {
  if (const llvm::Function* callee = call.getCalledFunction()) {
    return *callee;
  }
  if (const auto* callee = llvm::dyn_cast<llvm::Function>(call.getCalledOperand())) {
    refuse(*callee, "is called with other types than it is defined with");
  }
  refuse(*call.getFunction(), "calls through a function pointer or a virtual function, which kernels cannot do");
}

}  // namespace

Reach reach_of(llvm::Function& kernel) {
  struct Visit {
    llvm::Constant* constant;
    std::vector<llvm::Constant*> remaining;
  };
  Reach reach;
  llvm::SmallPtrSet<llvm::Constant*, 32> seen{&kernel};
  std::vector<Visit> path{{&kernel, mentioned_by(kernel)}};
  while (!path.empty()) {
    Visit& visit = path.back();
    if (!visit.remaining.empty()) {
      llvm::Constant* next = visit.remaining.back();
      visit.remaining.pop_back();
      if (seen.insert(next).second) {
        path.push_back({next, mentioned_by(*next)});
      }
      continue;
    }
    if (auto* function = llvm::dyn_cast<llvm::Function>(visit.constant)) {
      reach.functions.push_back(function);
    } else if (auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(visit.constant)) {
      reach.variables.push_back(variable);
    }
    path.pop_back();
  }
  return reach;
}

std::vector<llvm::CallInst*> calls_to(llvm::Function& caller, std::string_view name) {
  std::vector<llvm::CallInst*> calls;
  if (const llvm::Function* callee = caller.getParent()->getFunction(name)) {
    for (llvm::Instruction& instruction : llvm::instructions(caller)) {
      if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction); call && call->getCalledOperand() == callee) {
        calls.push_back(call);
      }
    }
  }
  return calls;
}

std::uint64_t static_local_bytes(const Reach& reach) {
  std::uint64_t bytes = 0;
  for (const llvm::GlobalVariable* variable : reach.variables) {
    if (variable->getAddressSpace() == address_space::local && !variable->isDeclaration()) {
      const llvm::DataLayout& layout = variable->getDataLayout();
      bytes = llvm::SaturatingAdd(llvm::alignTo(bytes, variable->getPointerAlignment(layout)),
                                  layout.getTypeAllocSize(variable->getValueType()).getFixedValue());
    }
  }
  return bytes;
}

void check_inlinable(const Reach& reach) {
  llvm::DenseMap<const llvm::Function*, std::uint64_t> inlined_size;
  for (const llvm::Function* function : reach.functions) {
    std::uint64_t size = 0;
    for (const llvm::Instruction& instruction : llvm::instructions(*function)) {
      ++size;
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
        const auto callee = inlined_size.find(&direct_callee(*call));
        if (callee == inlined_size.end()) {
          refuse(*function, "is recursive, which kernels cannot be");
        }
        size += callee->second;
      } else if (const auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
                 alloca != nullptr && !alloca->isStaticAlloca()) {
        refuse(*function, "allocates stack memory at run time, which kernels cannot do");
      }
    }
    if (size > max_inlined_instructions) {
      refuse(*function,
             fmt::format("has more than {} instructions once its calls are inlined", max_inlined_instructions));
    }
    inlined_size[function] = size;
  }
}

void inline_all_calls(llvm::Function& kernel) {
  check_inlinable(reach_of(kernel));
  llvm::SmallVector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
      calls.push_back(call);
    }
  }
  // From the top down, constant arguments prune what is copied. Last call first, so that splitting a block is cheap.
  while (!calls.empty()) {
    llvm::CallBase& call = *calls.pop_back_val();
    const llvm::Function& callee = direct_callee(call);
    if (callee.isDeclaration()) {
      continue;
    }
    llvm::InlineFunctionInfo inlined;
    const llvm::InlineResult result = llvm::InlineFunction(call, inlined, /*MergeAttributes=*/false,
                                                           /*CalleeAAR=*/nullptr, /*InsertLifetime=*/false);
    if (!result.isSuccess()) {
      refuse(callee, fmt::format("cannot be inlined: {}", result.getFailureReason()));
    }
    calls.append(inlined.InlinedCallSites);
  }
}

}  // namespace tandem::kernels
