#pragma once

#include <sycl/ext/oneapi/experimental/kernel_compiler.hpp>

#include "client/cpp/sycl/image.hpp"

namespace sycl::detail {

struct BundleState {
  context owner;
  std::vector<device> devices;
  std::vector<kernel_id> kernels = {};
  ConstantValues constants = {};

  // For OpenCL C and SPIR-V: the source, or once it is built, the program.
  v1::ProgramFormat format = v1::PROGRAM_FORMAT_SYCL;
  std::string source = {};
  BuildSettings settings = {};
  std::shared_ptr<client::Program> program = {};
};

struct KernelState {
  std::shared_ptr<BundleState> bundle;
  v1::KernelSignature signature;
  /// Null for a C++ kernel, which is launched with its function object.
  std::shared_ptr<client::Kernel> kernel;
  /// For a C++ kernel that has any.
  const KernelDemands* demands = nullptr;
};

/// Throws errc::kernel_not_supported unless the bundle has the kernel for the device.
void check_in_bundle(const BundleState& bundle, const KernelName& name, const device& target);

}  // namespace sycl::detail
