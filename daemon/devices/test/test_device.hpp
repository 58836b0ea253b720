// A stand-in for a GPU that needs none: kernels run on the CPU, with translated addresses, over a memory that the
// device has to itself. A missing transfer or translation therefore gives wrong answers, as it would on a GPU.
#pragma once

#include <memory>

#include "daemon/devices/device.hpp"

namespace tandem::daemon {

class DeviceOptions;
class Pool;
class ProbedDevice;
class ProbeResult;

/// Appends `options.test_devices` devices of kind GPU and driver "test", leaving `index` unset.
void probe_test_devices(const DeviceOptions& options, ProbeResult& result);

/// The device must be destroyed before `pool` and `compiler`.
std::unique_ptr<Device> open_test_device(const ProbedDevice& probed, Pool& pool, Compiler& compiler);

}  // namespace tandem::daemon
