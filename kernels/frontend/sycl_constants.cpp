#include "kernels/frontend/sycl_constants.hpp"

#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

void store_value(llvm::CallInst& call, const std::string& value) {
  llvm::Constant* bytes = llvm::ConstantDataArray::getString(call.getContext(), value, /*AddNull=*/false);
  auto* variable = new llvm::GlobalVariable(*call.getModule(), bytes->getType(), /*isConstant=*/true,
                                            llvm::GlobalValue::PrivateLinkage, bytes, "", nullptr,
                                            llvm::GlobalValue::NotThreadLocal, address_space::global);
  llvm::IRBuilder<>(&call).CreateMemCpy(call.getArgOperand(1), {}, variable, {}, value.size());
}

}  // namespace

void set_sycl_constants(const v1::ProgramSource& source, llvm::Module& module) {
  llvm::Function* specialise = module.getFunction("__tandem_specialise");
  if (specialise == nullptr) {
    return;
  }
  for (llvm::User* user : llvm::to_vector(specialise->users())) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(user);
    if (call == nullptr || call->arg_size() != 3 || !call->getType()->isVoidTy() ||
        !llvm::isa<llvm::ConstantInt>(call->getArgOperand(0)) || !call->getArgOperand(1)->getType()->isPointerTy() ||
        !llvm::isa<llvm::ConstantInt>(call->getArgOperand(2))) {
      throw std::runtime_error("__tandem_specialise takes a constant id, an address and a constant size");
    }
    const auto argument = [&](unsigned index) {
      return llvm::cast<llvm::ConstantInt>(call->getArgOperand(index))->getLimitedValue();
    };
    for (const v1::SpecialisationConstant& constant : source.constants()) {
      if (constant.id() == argument(0)) {
        if (constant.value().size() != argument(2)) {
          throw std::runtime_error(fmt::format("specialisation constant {} has {} bytes, but {} were given",
                                               constant.id(), argument(2), constant.value().size()));
        }
        store_value(*call, constant.value());
      }
    }
    call->eraseFromParent();
  }
}

}  // namespace tandem::kernels
