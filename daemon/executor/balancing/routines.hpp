#pragma once

#include "daemon/executor/fleet.hpp"
#include "scheduler/balancing/task.hpp"

namespace tandem::daemon {

/// If the launch is a library routine, keeps its task off the devices that have neither a library nor a kernel for it.
/// One that was sent to such a device goes to the CPU.
void keep_to_capable_devices(const KernelLaunch& launch, const Fleet& fleet, scheduler::Task& task);

}  // namespace tandem::daemon
