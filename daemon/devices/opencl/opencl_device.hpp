// GPUs behind an OpenCL driver that takes SPIR-V, such as Mesa's Rusticl. It serves the cards that ROCm has dropped.
#pragma once

#include <memory>

#include "daemon/devices/device.hpp"

namespace tandem::daemon {

class DeviceOptions;
class ProbedDevice;
class ProbeResult;

inline constexpr const char* opencl_driver_name = "opencl";

/// Like probe_gpus, but it passes over the GPUs that `result` has already.
void probe_opencl_devices(const DeviceOptions& options, ProbeResult& result);

/// Like open_gpu.
std::unique_ptr<Device> open_opencl_device(const ProbedDevice& probed, Compiler& compiler);

}  // namespace tandem::daemon
