#include "kernels/compile.hpp"

#include <llvm/IR/Module.h>
#include <llvm/Support/JSON.h>

#include <ctime>
#include <ratio>
#include <stdexcept>

#include "kernels/abi.hpp"
#include "kernels/cpu/generate.hpp"
#include "kernels/frontend/display_name.hpp"
#include "kernels/frontend/frontend.hpp"
#include "kernels/frontend/pipes.hpp"
#include "kernels/fusion/fuse.hpp"
#include "kernels/gpu/generate.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/spirv/generate.hpp"

namespace tandem::kernels {
namespace {

/// Protocol Buffers refuses any other string, and messages quote the user's source.
std::string as_utf8(const std::string& text) { return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text); }

MachineCode generate_code(const CodeRequest& request) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = read_bitcode(request.kernel_bitcode(), context);
  llvm::Function* kernel = module->getFunction(entry_name);
  if (kernel == nullptr || kernel->isDeclaration() || kernel->arg_size() != 1) {
    throw std::runtime_error("the bitcode is not a kernel in portable form");
  }
  switch (request.target().kind()) {
    case TARGET_KIND_X86_64:
      return generate_cpu_code(*module, request);
    case TARGET_KIND_AMDGPU:
    case TARGET_KIND_PTX:
      return generate_gpu_code(*module, request);
    case TARGET_KIND_SPIRV:
      return generate_spirv_code(*module, request);
    default:
      throw std::runtime_error("unknown kind of target");
  }
}

void answer(const CompileRequest& request, CompileResponse& response, std::set<std::string>& missing_files) {
  switch (request.request_case()) {
    case CompileRequest::kBuild: {
      BuiltProgram& program = *response.mutable_program() =
          build_program(request.build(), &missing_files, request.checked());
      program.set_log(as_utf8(program.log()));
      for (v1::KernelSignature& kernel : *program.mutable_kernels()) {
        kernel.set_display_name(as_utf8(display_name(kernel.name())));
      }
      return;
    }
    case CompileRequest::kExtract: {
      PortableKernel& kernel = *response.mutable_kernel() = extract_kernel(request.extract(), request.checked());
      kernel.mutable_facts()->set_display_name(as_utf8(kernel.facts().display_name()));
      return;
    }
    case CompileRequest::kGenerate: {
      const std::clock_t start = std::clock();
      *response.mutable_code() = generate_code(request.generate());
      response.set_nanoseconds((std::clock() - start) * (std::nano::den / CLOCKS_PER_SEC));
      return;
    }
    case CompileRequest::kFuse:
      *response.mutable_kernel() = fuse_kernels(request.fuse());
      return;
    case CompileRequest::kNote:
    case CompileRequest::REQUEST_NOT_SET:
      throw std::runtime_error("the request to the compiler is empty");
  }
}

}  // namespace

CompileResponse compile(const CompileRequest& request) {
  CompileResponse response;
  response.set_id(request.id());
  std::set<std::string> missing_files;
  try {
    answer(request, response, missing_files);
  } catch (const std::bad_alloc&) {
    response.set_failure("the compiler ran out of memory");
  } catch (const std::exception& error) {
    response.set_failure(as_utf8(with_device_enqueue_hint(error.what())));
    response.set_invalid_options(dynamic_cast<const InvalidOption*>(&error) != nullptr);
  }
  for (const std::string& file : missing_files) {
    response.add_missing_files(as_utf8(file));
  }
  return response;
}

}  // namespace tandem::kernels
