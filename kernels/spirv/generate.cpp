#include "kernels/spirv/generate.hpp"

#include <fmt/core.h>
#include <llvm/IR/Module.h>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "kernels/emit.hpp"
#include "kernels/frontend/spirv.hpp"
#include "kernels/gpu/address_spaces.hpp"
#include "kernels/gpu/entry.hpp"
#include "kernels/gpu/generate.hpp"
#include "kernels/gpu/translation.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/retarget.hpp"
#include "kernels/portable/specialise.hpp"
#include "kernels/portable/sub_groups.hpp"
#include "kernels/spirv/legalise.hpp"
#include "kernels/spirv/parameters.hpp"

namespace tandem::kernels {

MachineCode generate_spirv_code(llvm::Module& module, const CodeRequest& request) {
  llvm::Function& kernel = *module.getFunction(entry_name);
  check_argument_bytes(kernel);
  const bool groups = observes_groups(kernel);
  drop_debug_information(module);

  MachineCode code;
  fix_contraction(kernel, true);
  choose_halves(kernel, false);
  specialise(kernel, request.specialisation());
  emulate_sub_groups(kernel, request.specialisation());
  Parameters parameters(module);
  *code.mutable_translation() = translate_addresses(kernel, &parameters.table_search());
  parameters.use_buffers(kernel, code.translation());
  llvm::Function& entry = parameters.use_words(build_entry_point(retarget_address_spaces(kernel, Vendor::opencl),
                                                                 Vendor::opencl, groups, request.specialisation()));
  run_passes(module,
             "function(infer-portable-address-spaces,sroa,early-cse<memssa>,instcombine,simplifycfg,"
             "infer-portable-address-spaces,sroa,instcombine,loop-mssa(licm),adce,simplifycfg)",
             nullptr);
  legalise(parameters.declare_kernel(entry, code));
  code.set_binary(emit_spirv(module));
  code.set_report(fmt::format("SPIR-V that takes {} buffers and {} words", code.buffers_size(), code.words_size()));
  return code;
}

}  // namespace tandem::kernels
