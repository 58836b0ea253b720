#include <fmt/core.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/abi.hpp"
#include "kernels/emit.hpp"
#include "kernels/frontend/argument_block.hpp"
#include "kernels/frontend/arithmetic.hpp"
#include "kernels/frontend/call_graph.hpp"
#include "kernels/frontend/canonical.hpp"
#include "kernels/frontend/entry_point.hpp"
#include "kernels/frontend/facts.hpp"
#include "kernels/frontend/frontend.hpp"
#include "kernels/frontend/generic_pointers.hpp"
#include "kernels/frontend/printing.hpp"
#include "kernels/frontend/small_arrays.hpp"
#include "kernels/frontend/sycl_queries.hpp"
#include "kernels/library/library.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/checks.hpp"
#include "kernels/portable/retarget.hpp"

namespace tandem::kernels {
namespace {

void run_function_passes(llvm::Module& module, std::string_view passes) {
  run_passes(module, fmt::format("function({})", passes), nullptr);
}

/// Copies an entry point, and all that it reaches, into an empty module. Other functions are not even read.
llvm::Function& take_entry_point(const ExtractRequest& request, llvm::Module& module) {
  std::unique_ptr<llvm::Module> program = read_bitcode_lazily(request.program_bitcode(), module.getContext());
  const std::string name = entry_point_name(request.kernel());
  llvm::FunctionType* type = entry_point_type(module.getContext());
  const llvm::Function* entry_point = program->getFunction(name);
  if (entry_point == nullptr || entry_point->isDeclaration() || entry_point->getFunctionType() != type) {
    throw std::runtime_error(fmt::format("the program has no kernel named '{}'", request.kernel()));
  }
  module.getOrInsertFunction(name, type);
  link_needed(module, std::move(program));
  verify(module);
  refuse_inline_assembly(module);
  return *module.getFunction(name);
}

void make_one_function(llvm::Function& kernel) {
  llvm::Module& module = *kernel.getParent();
  run_function_passes(module, "lower-invoke,lower-expect,sroa,simplifycfg");
  call_library_for_maths(module);
  do {
    link_library(module);
  } while (call_library_for_maths(module));
  redeclare_builtins(module);
  for (llvm::Function& function : module) {
    function.setPersonalityFn(nullptr);
    // Before inlining, which would fold a division by a constant zero into poison.
    make_division_safe(function);
  }
  inline_all_calls(kernel);

  internalise(module);
  kernel.setLinkage(llvm::GlobalValue::ExternalLinkage);
  if (llvm::GlobalValue* namesake = module.getNamedValue(entry_name); namesake && namesake != &kernel) {
    namesake->setName(fmt::format("{}.own", entry_name));
  }
  kernel.setName(entry_name);
  print_assertions(kernel);
  trap_on_fatal_calls(kernel);
  remove_hints(kernel);
}

void expose_arguments(llvm::Function& kernel) {
  llvm::Module& module = *kernel.getParent();
  run_passes(module, "globaldce,function(sroa,early-cse,simplifycfg)", nullptr);
  while (bypass_argument_copies(kernel) || unroll_small_array_loops(kernel)) {
    run_function_passes(module, "simplifycfg,sroa,early-cse");
  }
  load_arguments_as_global_pointers(kernel);
}

void simplify(llvm::Function& kernel) {
  llvm::Module& module = *kernel.getParent();
  make_dimensions_constant(kernel);
  narrow_truncated_sums(kernel);
  run_function_passes(module,
                      "infer-portable-address-spaces,instcombine,lower-constant-intrinsics,simplifycfg,sroa,early-cse");
  load_arguments_as_global_pointers(kernel);
  run_function_passes(module, "infer-portable-address-spaces");
  describe_address_spaces(kernel);
  run_passes(module,
             "function(loop-mssa(licm<no-allowspeculation>,loop-rotate,licm),gvn,correlated-propagation,"
             "infer-portable-address-spaces,instcombine,dse,adce,simplifycfg),globaldce",
             nullptr);
  remove_hints(kernel);
  make_contraction_explicit(kernel);
  // With fast-math, InstCombine may have made up an intrinsic such as llvm.powi.
  if (call_library_for_maths(module)) {
    make_one_function(kernel);
    run_function_passes(module, "sroa,instcombine,lower-constant-intrinsics,simplifycfg");
    make_contraction_explicit(kernel);
  }
  run_passes(module, "function(dce),globaldce", nullptr);
  normalise_sync_scopes(kernel);
}

}  // namespace

PortableKernel extract_kernel(const ExtractRequest& request, bool checked) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernel", context);
  retarget_to_portable(module);
  llvm::Function& kernel = take_entry_point(request, module);
  if (!checked) {
    drop_debug_information(module);
  }
  answer_sub_group_size(module);
  make_one_function(kernel);
  define_local_memory(kernel);
  expose_arguments(kernel);
  PortableKernel portable;
  if (checked) {
    reserve_check_table(kernel, *portable.mutable_facts());
  }
  lower_printf(kernel, *portable.mutable_facts());
  resolve_address_space_queries(kernel);
  simplify(kernel);
  check_self_contained(kernel);
  analyse_kernel(kernel, request.kernel(), portable);
  if (checked) {
    add_checks(kernel, *portable.mutable_facts());
    drop_debug_information(module);
    portable.set_bitcode(write_bitcode(module));
  }
  return portable;
}

}  // namespace tandem::kernels
