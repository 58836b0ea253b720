// Compiling kernels in the test's own process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/compile.pb.h"

namespace tandem::test {

using Kernel = std::shared_ptr<const kernels::PortableKernel>;

// Each throws with the compiler's message.

std::vector<Kernel> kernels_of(v1::ProgramFormat format, const std::string& content);

/// The only kernel of an OpenCL C 2.0 program.
Kernel opencl_kernel(const std::string& source);

kernels::CodeRequest code_request(const Kernel& kernel, const kernels::Target& target,
                                  const kernels::Specialisation& promises);
kernels::MachineCode generate(const kernels::CodeRequest& code);
kernels::MachineCode generate(const Kernel& kernel, const kernels::Target& target,
                              const kernels::Specialisation& promises = {});

}  // namespace tandem::test
