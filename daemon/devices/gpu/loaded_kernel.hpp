#pragma once

#include <memory>

#include "daemon/devices/gpu/context.hpp"

namespace tandem::daemon::gpu {

/// Machine code in a GPU.
class LoadedKernel {
 public:
  /// Throws DriverError.
  LoadedKernel(std::shared_ptr<Context> context, kernels::MachineCode code);
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  ~LoadedKernel();

  [[nodiscard]] FunctionHandle function() const { return function_; }
  [[nodiscard]] const kernels::MachineCode& code() const { return code_; }

 private:
  std::shared_ptr<Context> context_;
  /// HIP goes on reading the image, of which it makes no copy.
  kernels::MachineCode code_;
  ModuleHandle module_ = nullptr;
  FunctionHandle function_ = nullptr;
};

}  // namespace tandem::daemon::gpu
