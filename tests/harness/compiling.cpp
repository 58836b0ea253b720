#include "tests/harness/compiling.hpp"

#include <stdexcept>

#include "kernels/compile.hpp"

namespace tandem::test {

kernels::Box whole_box(const kernels::PortableKernel& kernel, const kernels::Geometry& geometry) {
  kernels::Box box;
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    box.end[dimension] =
        geometry.global_size[dimension] / (kernel.facts().observes_groups() ? geometry.group_size[dimension] : 1);
  }
  return box;
}

kernels::CompileResponse compile_or_throw(const kernels::CompileRequest& request) {
  kernels::CompileResponse response = kernels::compile(request);
  if (response.has_failure()) {
    throw std::runtime_error(response.failure());
  }
  return response;
}

std::vector<Kernel> kernels_of(v1::ProgramFormat format, const std::string& content) {
  kernels::CompileRequest request;
  request.mutable_build()->set_format(format);
  request.mutable_build()->set_content(content);
  if (format == v1::PROGRAM_FORMAT_OPENCL_C) {
    request.mutable_build()->add_options("-cl-std=CL2.0");
  }
  const kernels::BuiltProgram program = compile_or_throw(request).program();
  request.mutable_extract()->set_program_bitcode(program.bitcode());
  std::vector<Kernel> extracted;
  for (const v1::KernelSignature& signature : program.kernels()) {
    request.mutable_extract()->set_kernel(signature.name());
    extracted.push_back(std::make_shared<kernels::PortableKernel>(compile_or_throw(request).kernel()));
  }
  return extracted;
}

Kernel opencl_kernel(const std::string& source) { return kernels_of(v1::PROGRAM_FORMAT_OPENCL_C, source).at(0); }

kernels::CodeRequest code_request(const Kernel& kernel, const kernels::Target& target,
                                  const kernels::Specialisation& promises) {
  kernels::CodeRequest code;
  code.set_kernel_bitcode(kernel->bitcode());
  *code.mutable_target() = target;
  *code.mutable_specialisation() = promises;
  return code;
}

kernels::MachineCode generate(const kernels::CodeRequest& code) {
  kernels::CompileRequest request;
  *request.mutable_generate() = code;
  return compile_or_throw(request).code();
}

kernels::MachineCode generate(const Kernel& kernel, const kernels::Target& target,
                              const kernels::Specialisation& promises) {
  return generate(code_request(kernel, target, promises));
}

}  // namespace tandem::test
