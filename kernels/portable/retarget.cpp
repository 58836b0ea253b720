#include "kernels/portable/retarget.hpp"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

namespace tandem::kernels {
namespace {

/// SPIR's, with the integer widths that all devices have, so that LLVM's passes keep to them.
constexpr const char* data_layout =
    "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G1";

template <typename Callable>
void make_plain(Callable& callable) {
  callable.setCallingConv(llvm::CallingConv::C);
  callable.setAttributes(callable.getAttributes().removeFnAttributes(callable.getContext()));
  // LLVM takes `restrict` to mean that a barrier cannot change the memory either, but other work-items do.
  for (unsigned index = 0; index < callable.arg_size(); ++index) {
    callable.removeParamAttr(index, llvm::Attribute::NoAlias);
  }
}

}  // namespace

void drop_debug_information(llvm::Module& module) {
  llvm::StripDebugInfo(module);
  for (llvm::NamedMDNode& metadata : llvm::make_early_inc_range(module.named_metadata())) {
    module.eraseNamedMetadata(&metadata);
  }
}

void retarget_to_spir(llvm::Module& module) {
  module.setTargetTriple(llvm::Triple("spir64-unknown-unknown"));
  module.setDataLayout(data_layout);
  const auto units = module.debug_compile_units();
  if (units.empty() || !llvm::all_of(units, [](const llvm::DICompileUnit* unit) {
        return unit->getEmissionKind() == llvm::DICompileUnit::LineTablesOnly;
      })) {
    return drop_debug_information(module);
  }
  for (llvm::NamedMDNode& metadata : llvm::make_early_inc_range(module.named_metadata())) {
    if (metadata.getName() != "llvm.dbg.cu") {
      module.eraseNamedMetadata(&metadata);
    }
  }
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
}

void retarget_to_portable(llvm::Module& module) {
  retarget_to_spir(module);
  for (llvm::Function& function : module) {
    if (!function.isIntrinsic()) {
      make_plain(function);
    }
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
        make_plain(*call);
      }
    }
  }
}

void internalise(llvm::Module& module) {
  for (llvm::GlobalObject& object : module.global_objects()) {
    if (!object.isDeclaration()) {
      object.setComdat(nullptr);
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
}

}  // namespace tandem::kernels
