// Compiling kernels in the test's own process, and setting up their launches.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"

namespace tandem::test {

using Kernel = std::shared_ptr<const kernels::PortableKernel>;

/// An argument block of values with their natural alignment.
template <typename... Values>
std::string pack(const Values&... values) {
  std::string block;
  const auto append = [&]<typename Value>(const Value& value) {
    block.resize((block.size() + alignof(Value) - 1) / alignof(Value) * alignof(Value));
    block.append(reinterpret_cast<const char*>(&value), sizeof(Value));
  };
  (append(values), ...);
  return block;
}

/// All of a launch.
kernels::Box whole_box(const kernels::PortableKernel& kernel, const kernels::Geometry& geometry);

// Each throws with the compiler's message.

kernels::CompileResponse compile_or_throw(const kernels::CompileRequest& request);

std::vector<Kernel> kernels_of(v1::ProgramFormat format, const std::string& content);

/// The only kernel of an OpenCL C 2.0 program.
Kernel opencl_kernel(const std::string& source);

kernels::CodeRequest code_request(const Kernel& kernel, const kernels::Target& target,
                                  const kernels::Specialisation& promises);
kernels::MachineCode generate(const kernels::CodeRequest& code);
kernels::MachineCode generate(const Kernel& kernel, const kernels::Target& target,
                              const kernels::Specialisation& promises = {});

}  // namespace tandem::test
