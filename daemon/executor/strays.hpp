// Telling a kernel's author about an access outside its memory, whether analysis or a check found it.
#pragma once

#include <string>

#include "daemon/devices/device.hpp"
#include "daemon/executor/programs.hpp"
#include "scheduler/reach.hpp"

namespace tandem::daemon {

/// The argument that lies at this place of the argument block.
std::string name_argument(const Kernel& kernel, std::uint32_t offset);

/// Why the launch is refused. `allocation` is the one that the access leaves.
std::string describe_stray(const Kernel& kernel, const KernelLaunch& launch, const scheduler::Stray& stray,
                           scheduler::Range allocation);

/// For a launch of a checked kernel on the CPU, with its mappings set: gives it its table. What this returns is to be
/// called when the launch ends, and passes a fault on to `done` as the outcome. It keeps the kernel alive.
Completion check_launch(std::shared_ptr<const Kernel> kernel, KernelLaunch& launch, Completion done);

}  // namespace tandem::daemon
