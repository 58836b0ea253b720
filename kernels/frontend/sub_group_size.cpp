#include "kernels/frontend/sub_group_size.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "kernels/frontend/call_graph.hpp"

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

}  // namespace tandem::kernels
