// Finding the node's devices, and opening one of them.
#pragma once

#include <memory>
#include <vector>

#include "daemon/devices/cpu/topology.hpp"
#include "daemon/devices/device.hpp"
#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {

class Pool;

/// The CPU, then GPUs, then test devices. If there are several, the node device comes before them.
ProbeResult probe_devices(const DeviceOptions& options);

/// Those of the CPU device's processors that the grant names, or all if it names none.
std::vector<Processor> granted_processors(const ProbedDevice& cpu, const Grant& grant);

kernels::Target cpu_target(const DeviceOptions& options, const v1::Device& cpu);

/// Opens a GPU or a test device, which may take long. Throws if it cannot.
std::unique_ptr<Device> open_accelerator(const ProbedDevice& probed, Pool& pool, Compiler& compiler);

}  // namespace tandem::daemon
