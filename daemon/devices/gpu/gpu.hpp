// AMD and NVIDIA GPUs, through HIP or the CUDA driver, loaded at run time.
#pragma once

#include <functional>
#include <memory>

#include "daemon/devices/device.hpp"

namespace tandem::daemon {

class DeviceOptions;
class ProbedDevice;
class ProbeResult;

/// Appends the GPUs of the first HIP library and the first CUDA library that load, leaving `index` unset, and a note
/// for each library or GPU that cannot be used. Vendor runtimes do not survive a fork, so call this in a worker.
void probe_gpus(const DeviceOptions& options, ProbeResult& result);

/// Takes some hundred milliseconds. Throws if the GPU cannot be opened. The device must be destroyed before
/// `compiler`, and waits then for the work that it was given.
std::unique_ptr<Device> open_gpu(const ProbedDevice& probed, Compiler& compiler);

/// For a thread that is about to wait for something else: while this process's GPUs have work, it watches them in place
/// of their own threads, for up to a millisecond or until `has_news`. True if it completed an operation. What follows
/// from a completion is much quicker on the thread that started the work, whose cache has all that it touches.
bool attend_to_gpus(const std::function<bool()>& has_news);

}  // namespace tandem::daemon
