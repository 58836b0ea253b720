#include <fmt/core.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/frontend/call_graph.hpp"
#include "kernels/frontend/canonical.hpp"
#include "kernels/frontend/entry_point.hpp"
#include "kernels/frontend/frontend.hpp"
#include "kernels/frontend/includes.hpp"
#include "kernels/frontend/link.hpp"
#include "kernels/frontend/opencl.hpp"
#include "kernels/frontend/opencl_options.hpp"
#include "kernels/frontend/pipes.hpp"
#include "kernels/frontend/printing.hpp"
#include "kernels/frontend/signature.hpp"
#include "kernels/frontend/spir.hpp"
#include "kernels/frontend/spirv.hpp"
#include "kernels/frontend/sycl_constants.hpp"
#include "kernels/library/library.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/retarget.hpp"
#include "wire/program_binary.hpp"

namespace tandem::kernels {
namespace {

std::unique_ptr<llvm::Module> load_program(const v1::ProgramSource& source, llvm::LLVMContext& context,
                                           std::string& log, std::set<std::string>& missing_files, bool keep_lines) {
  std::vector<std::string> arguments = clang_arguments_for_options(source);
  if (keep_lines && source.product() != v1::PRODUCT_SPIRV) {
    arguments.insert(arguments.end(), {"-debug-info-kind=line-tables-only", "-main-file-name", main_file});
  }
  switch (source.format()) {
    case v1::PROGRAM_FORMAT_SYCL:
      return read_device_bitcode(source.content(), context);
    case v1::PROGRAM_FORMAT_OPENCL_C:
      return compile_opencl_c(source, arguments, context, log, missing_files);
    case v1::PROGRAM_FORMAT_SPIRV:
      return read_spirv(source, context);
    case v1::PROGRAM_FORMAT_BINARY:
      return read_binary(source.content(), context);
    case v1::PROGRAM_FORMAT_LINK:
      return link_inputs(source, context);
    default:
      throw std::runtime_error(fmt::format("unknown program format {}", static_cast<int>(source.format())));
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
        function->getName() != llvm::StringRef(printf_name) && !library_defines(function->getName())) {
      refuse_undefined(*function);
    }
  }
  llvm::for_each(llvm::make_pointee_range(reach.variables), check_usable);
}

void make_executable(const v1::ProgramSource& source, llvm::Module& module, BuiltProgram& program) {
  std::vector<llvm::Function*> kernels;
  for (llvm::Function& function : module) {
    if (function.getCallingConv() == llvm::CallingConv::SPIR_KERNEL && !function.isDeclaration()) {
      kernels.push_back(&function);
    }
  }
  const bool is_sycl = source.format() == v1::PROGRAM_FORMAT_SYCL;
  retarget_to_portable(module);
  if (is_sycl) {
    link_other_units(source, module);
    set_sycl_constants(source, module);
  }
  make_private(module);
  redeclare_builtins(module);
  for (llvm::Function* kernel : kernels) {
    v1::KernelSignature& signature = *program.add_kernels() = signature_of(*kernel);
    const Reach reach = reach_of(add_entry_point(*kernel, signature));
    signature.set_static_local_bytes(static_local_bytes(reach));
    if (!is_sycl) {
      check_buildable(reach);
    }
  }
  program.set_bitcode(write_bitcode(module));
}

}  // namespace

BuiltProgram build_program(const v1::ProgramSource& source, std::set<std::string>* missing_files, bool keep_lines) {
  if (!v1::Product_IsValid(source.product())) {
    throw std::runtime_error(fmt::format("unknown product {}", static_cast<int>(source.product())));
  }
  BuiltProgram program;
  std::set<std::string> unwanted;
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module = load_program(source, context, *program.mutable_log(),
                                                      missing_files != nullptr ? *missing_files : unwanted, keep_lines);
  if (source.product() == v1::PRODUCT_SPIRV) {
    program.set_binary(write_spirv(*module));
  } else if (source.format() != v1::PROGRAM_FORMAT_SYCL) {
    retarget_to_spir(*module);
    program.set_binary(wire::pack_binary(source.product(), write_bitcode(*module)));
  }
  if (source.product() == v1::PRODUCT_EXECUTABLE) {
    make_executable(source, *lower_pipe_types(std::move(module)), program);
  }
  return program;
}

}  // namespace tandem::kernels
