#include "kernels/frontend/link.hpp"

#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <stdexcept>

#include "kernels/frontend/spir.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/retarget.hpp"
#include "wire/program_binary.hpp"

namespace tandem::kernels {
namespace {

bool supplies(const llvm::Module& unit, const llvm::Module& module) {
  return llvm::any_of(module.global_objects(), [&](const llvm::GlobalObject& wanted) {
    const llvm::GlobalValue* found = wanted.isDeclaration() ? unit.getNamedValue(wanted.getName()) : nullptr;
    return found != nullptr && !found->isDeclaration() && !found->hasLocalLinkage();
  });
}

}  // namespace

std::unique_ptr<llvm::Module> read_binary(std::string_view binary, llvm::LLVMContext& context) {
  const wire::ProgramBinary content = wire::unpack_binary(binary);
  return content.is_spir ? read_spir(content.bitcode, context) : read_device_bitcode(content.bitcode, context);
}

std::unique_ptr<llvm::Module> link_inputs(const v1::ProgramSource& source, llvm::LLVMContext& context) {
  if (source.inputs().empty()) {
    throw std::runtime_error("there is nothing to link");
  }
  auto module = std::make_unique<llvm::Module>("program", context);
  retarget_to_spir(*module);
  const DiagnosedErrors errors(context);
  llvm::Linker linker(*module);
  for (const std::string& input : source.inputs()) {
    std::unique_ptr<llvm::Module> part = read_binary(input, context);
    retarget_to_spir(*part);
    linker.linkInModule(std::move(part));
    errors.throw_if_any();
  }
  return module;
}

void link_other_units(const v1::ProgramSource& source, llvm::Module& module) {
  std::vector<std::unique_ptr<llvm::Module>> units;
  for (const v1::SourceFile& file : source.includes()) {
    retarget_to_portable(*units.emplace_back(read_device_bitcode(file.content(), module.getContext())));
  }
  for (bool linked = true; std::exchange(linked, false);) {
    for (const std::unique_ptr<llvm::Module>& unit : units) {
      if (supplies(*unit, module)) {
        link_needed(module, llvm::CloneModule(*unit));
        linked = true;
      }
    }
  }
}

}  // namespace tandem::kernels
