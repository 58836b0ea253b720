#include "kernels/frontend/sycl_queries.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "kernels/frontend/call_graph.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {

using namespace llvm;

void answer_sub_group_size(Module& module) {
  Constant* required = ConstantInt::get(Type::getInt32Ty(module.getContext()), 0);
  for (const Function& function : module) {
    if (const MDNode* size = function.getMetadata("tandem.sub_group_size"); size && size->getNumOperands() == 1) {
      if (auto* value = mdconst::dyn_extract_or_null<ConstantInt>(size->getOperand(0))) {
        required = value;
      }
    }
  }
  for (Function& function : module) {
    for (CallInst* query : calls_to(function, "__tandem_required_sub_group_size")) {
      if (query->getType() == required->getType()) {
        query->replaceAllUsesWith(required);
        query->eraseFromParent();
      }
    }
  }
}

void define_local_memory(Function& kernel) {
  for (CallInst* call : calls_to(kernel, "__tandem_new_local_memory")) {
    const auto constant = [&](unsigned index) {
      const auto* value = index < call->arg_size() ? dyn_cast<ConstantInt>(call->getArgOperand(index)) : nullptr;
      return value != nullptr ? value->getLimitedValue(UINT32_MAX) : 0;
    };
    // Any other call is refused later, as one of an undefined function.
    if (call->getType()->isPointerTy() && constant(0) > 0 && isPowerOf2_64(constant(1))) {
      Type* type = ArrayType::get(Type::getInt8Ty(kernel.getContext()), constant(0));
      auto* variable =
          new GlobalVariable(*kernel.getParent(), type, false, GlobalValue::InternalLinkage, UndefValue::get(type),
                             "group_local_memory", nullptr, GlobalValue::NotThreadLocal, address_space::local);
      variable->setAlignment(Align(constant(1)));
      call->replaceAllUsesWith(ConstantExpr::getPointerBitCastOrAddrSpaceCast(variable, call->getType()));
      call->eraseFromParent();
    }
  }
}

}  // namespace tandem::kernels
