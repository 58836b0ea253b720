#include "kernels/frontend/spir.hpp"

#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/library/name.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

/// SPIR 1.2 lists each kernel with its properties, where later compilers attach them to the function.
void attach_kernel_properties(llvm::Module& module) {
  const llvm::NamedMDNode* kernels = module.getNamedMetadata("opencl.kernels");
  if (kernels == nullptr) {
    return;
  }
  for (const llvm::MDNode* entry : kernels->operands()) {
    auto* kernel =
        entry->operands().empty() ? nullptr : llvm::mdconst::dyn_extract_or_null<llvm::Function>(entry->getOperand(0));
    if (kernel == nullptr) {
      continue;
    }
    kernel->setCallingConv(llvm::CallingConv::SPIR_KERNEL);
    for (const llvm::MDOperand& operand : entry->operands().drop_front()) {
      const auto* property = llvm::dyn_cast_or_null<llvm::MDNode>(operand);
      if (property == nullptr || property->operands().empty()) {
        continue;
      }
      if (const auto* name = llvm::dyn_cast_or_null<llvm::MDString>(property->getOperand(0))) {
        const auto values = llvm::to_vector_of<llvm::Metadata*>(property->operands().drop_front());
        kernel->setMetadata(name->getString(), llvm::MDNode::get(module.getContext(), values));
      }
    }
  }
}

/// Redeclares a built-in whose last parameter and result are events held as pointers. No event carries anything.
void use_event_type(llvm::Function& copy) {
  llvm::Type* event = llvm::TargetExtType::get(copy.getContext(), "spirv.Event");
  auto parameters = llvm::to_vector(copy.getFunctionType()->params());
  parameters.back() = event;
  auto* replacement = llvm::Function::Create(llvm::FunctionType::get(event, parameters, false),
                                             llvm::Function::ExternalLinkage, "", copy.getParent());
  replacement->takeName(&copy);
  replacement->setCallingConv(llvm::CallingConv::SPIR_FUNC);

  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(copy.getContext(), "", &copy));
  auto arguments = llvm::to_vector_of<llvm::Value*>(llvm::make_pointer_range(copy.args()));
  arguments.back() = llvm::Constant::getNullValue(event);
  builder.CreateCall(replacement, arguments)->setCallingConv(llvm::CallingConv::SPIR_FUNC);
  builder.CreateRet(llvm::Constant::getNullValue(copy.getReturnType()));
  copy.setLinkage(llvm::Function::InternalLinkage);
}

void adapt_declarations(llvm::Module& module) {
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(module))) {
    if (!function->isDeclaration()) {
      continue;
    }
    const std::string name = library_name(function->getName());
    if (name.starts_with("async_work_group_") && function->getReturnType()->isPointerTy() && !function->arg_empty()) {
      use_event_type(*function);
    } else if (name.starts_with("printf(")) {
      function->replaceAllUsesWith(module.getOrInsertFunction("printf", function->getFunctionType()).getCallee());
      function->eraseFromParent();
    }
  }
}

/// An old compiler's types have the root of today's, so LLVM would take its `char` and the device library's for
/// different types that cannot alias.
void drop_type_based_aliasing(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      instruction.setMetadata(llvm::LLVMContext::MD_tbaa, nullptr);
      instruction.setMetadata(llvm::LLVMContext::MD_tbaa_struct, nullptr);
    }
  }
}

}  // namespace

std::unique_ptr<llvm::Module> read_device_bitcode(std::string_view bitcode, llvm::LLVMContext& context) {
  auto module = read_bitcode(bitcode, context);
  const llvm::Triple& triple = module->getTargetTriple();
  if (!triple.isSPIROrSPIRV() || !triple.isArch64Bit()) {
    throw std::runtime_error(fmt::format("the bitcode is for '{}', where spir64 is needed", triple.str()));
  }
  return module;
}

std::unique_ptr<llvm::Module> read_spir(std::string_view bitcode, llvm::LLVMContext& context) {
  auto module = read_device_bitcode(bitcode, context);
  attach_kernel_properties(*module);
  adapt_declarations(*module);
  drop_type_based_aliasing(*module);
  for (llvm::GlobalVariable& variable : module->globals()) {
    variable.setConstant(variable.isConstant() || variable.getAddressSpace() == address_space::constant);
  }
  return module;
}

}  // namespace tandem::kernels
