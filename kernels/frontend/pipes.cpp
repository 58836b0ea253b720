#include "kernels/frontend/pipes.hpp"

#include <llvm/IR/Module.h>
#include <llvm/Support/Regex.h>

#include "kernels/portable/respell.hpp"
#include "wire/opencl_c.hpp"

namespace tandem::kernels {
namespace {

bool is_pipe_type(const llvm::Type* type) {
  const auto* special = llvm::dyn_cast<llvm::TargetExtType>(type);
  return special != nullptr && (special->getName() == "spirv.Pipe" || special->getName() == "spirv.ReserveId");
}

bool handles_pipes(const llvm::Function& function) {
  return llvm::any_of(function.getFunctionType()->subtypes(), is_pipe_type);
}

}  // namespace

std::unique_ptr<llvm::Module> lower_pipe_types(std::unique_ptr<llvm::Module> module) {
  if (llvm::none_of(*module, handles_pipes)) {
    return module;
  }
  // No string of the program's can match, as the text has its quotes escaped.
  return respelled(*module, {{R"(target("spirv.Pipe", 0))", "ptr addrspace(1)"},
                             {R"(target("spirv.Pipe", 1))", "ptr addrspace(1)"},
                             {R"(target("spirv.ReserveId"))", "ptr"}});
}

std::string with_device_enqueue_hint(std::string failure) {
  const llvm::Regex mention(
      "'_*(enqueue_kernel[a-z_]*|enqueue_marker|get_default_queue|queue_t|clk_event_t|ndrange_(t|[123]D))[('.]|"
      "blocks support disabled|_block_invoke");
  if (mention.match(failure)) {
    failure.append("\n").append(wire::no_device_enqueue);
  }
  return failure;
}

}  // namespace tandem::kernels
