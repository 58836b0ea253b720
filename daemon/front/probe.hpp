#pragma once

#include "daemon/launcher/launcher.hpp"
#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {

/// Has an executor list the devices, so that no GPU library is ever loaded into the front. If a GPU library makes it
/// crash or hang, the result has no GPUs and a note that says so. Throws if there is no device at all.
ProbeResult probe_devices(Launcher& launcher, const DeviceOptions& options);

}  // namespace tandem::daemon
