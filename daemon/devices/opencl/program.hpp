#pragma once

#include "daemon/devices/opencl/buffers.hpp"
#include "daemon/devices/variants.hpp"
#include "tandem/v1/device.pb.h"

namespace tandem::daemon::opencl {

/// One variant of a kernel, built by the driver.
class Program final : public LoadedCode {
 public:
  /// Throws with the driver's log.
  Program(cl_context context, cl_device_id device, const kernels::MachineCode& code);

  /// Empty if it can run the launch.
  [[nodiscard]] std::string obstacle(const KernelLaunch& launch) const;
  /// One thread at a time.
  void enqueue(cl_command_queue queue, const KernelLaunch& launch, Buffers& buffers, v1::Device limits) const;

 private:
  kernels::MachineCode code_;
  Shared<cl_program> program_;
  Shared<cl_kernel> kernel_;
  cl_uint parameters_ = 0;
  std::size_t max_group_size_ = 0;
};

}  // namespace tandem::daemon::opencl
