#include <fmt/core.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <stdexcept>

#include "kernels/frontend/call_graph.hpp"
#include "kernels/frontend/canonical.hpp"
#include "kernels/frontend/entry_point.hpp"
#include "kernels/frontend/frontend.hpp"
#include "kernels/frontend/opencl.hpp"
#include "kernels/library/library.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/retarget.hpp"

namespace tandem::kernels {
namespace {

std::unique_ptr<llvm::Module> read_sycl_bitcode(std::string_view bitcode, llvm::LLVMContext& context) {
  auto module = read_bitcode(bitcode, context);
  const llvm::Triple& triple = module->getTargetTriple();
  if (!triple.isSPIROrSPIRV() || !triple.isArch64Bit()) {
    throw std::runtime_error(fmt::format("the bitcode is for '{}', where spirv64 is needed", triple.str()));
  }
  return module;
}

std::unique_ptr<llvm::Module> load_program(const v1::ProgramSource& source, llvm::LLVMContext& context,
                                           std::string& log) {
  if (source.format() == v1::PROGRAM_FORMAT_OPENCL_C) {
    auto module = compile_opencl_c(source, context, log);
    refuse_inline_assembly(*module);
    return module;
  }
  if (source.format() != v1::PROGRAM_FORMAT_SYCL) {
    throw std::runtime_error(fmt::format("unknown program format {}", static_cast<int>(source.format())));
  }
  if (!source.options().empty()) {
    throw std::runtime_error(fmt::format("a SYCL program takes no build options, but has '{}'", source.options(0)));
  }
  return read_sycl_bitcode(source.content(), context);
}

bool supplies(const llvm::Module& unit, const llvm::Module& module) {
  return llvm::any_of(module.global_objects(), [&](const llvm::GlobalObject& wanted) {
    const llvm::GlobalValue* found = wanted.isDeclaration() ? unit.getNamedValue(wanted.getName()) : nullptr;
    return found != nullptr && !found->isDeclaration() && !found->hasLocalLinkage();
  });
}

/// Takes from a SYCL program's other translation units the SYCL_EXTERNAL functions that this one needs.
void link_other_units(const v1::ProgramSource& source, llvm::Module& module) {
  std::vector<std::unique_ptr<llvm::Module>> units;
  for (const v1::SourceFile& file : source.includes()) {
    retarget_to_portable(*units.emplace_back(read_sycl_bitcode(file.content(), module.getContext())));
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

/// Leaves nothing that linking would carry along unasked, and no name that could clash with the device library's.
void make_private(llvm::Module& module) {
  for (llvm::GlobalAlias& alias : llvm::make_early_inc_range(module.aliases())) {
    alias.replaceAllUsesWith(alias.getAliasee());
    alias.eraseFromParent();
  }
  for (llvm::GlobalVariable& variable : llvm::make_early_inc_range(module.globals())) {
    if (variable.hasAppendingLinkage() && variable.use_empty()) {
      variable.eraseFromParent();
    }
  }
  internalise(module);
}

/// OpenCL reports these when a program is built, not when a kernel is first launched.
void check_buildable(const Reach& reach) {
  check_inlinable(reach);
  for (const llvm::Function* function : reach.functions) {
    if (function->isDeclaration() && !function->isIntrinsic() && !as_builtin(*function) &&
        !library_defines(function->getName())) {
      refuse_undefined(*function);
    }
  }
}

}  // namespace

BuiltProgram build_program(const v1::ProgramSource& source) {
  BuiltProgram program;
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  const std::unique_ptr<llvm::Module> module = load_program(source, context, *program.mutable_log());

  std::vector<llvm::Function*> kernels;
  for (llvm::Function& function : *module) {
    if (function.getCallingConv() == llvm::CallingConv::SPIR_KERNEL && !function.isDeclaration()) {
      kernels.push_back(&function);
    }
  }
  retarget_to_portable(*module);
  if (source.format() == v1::PROGRAM_FORMAT_SYCL) {
    link_other_units(source, *module);
  }
  make_private(*module);
  redeclare_builtins(*module);
  for (llvm::Function* kernel : kernels) {
    v1::KernelSignature& signature = *program.add_kernels();
    const Reach reach = reach_of(add_entry_point(*kernel, signature));
    signature.set_static_local_bytes(static_local_bytes(reach));
    if (source.format() == v1::PROGRAM_FORMAT_OPENCL_C) {
      check_buildable(reach);
    }
  }
  program.set_bitcode(write_bitcode(*module));
  return program;
}

}  // namespace tandem::kernels
