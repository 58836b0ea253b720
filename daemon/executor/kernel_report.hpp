#pragma once

#include <string_view>

#include "daemon/executor/programs.hpp"
#include "tandem/v1/commands.pb.h"
#include "tandem/v1/device.pb.h"

namespace tandem::daemon {

/// The KernelReport for one compilation of an analysed kernel. `report` is the back end's MachineCode.report.
v1::Reply kernel_report(const Kernel& kernel, const v1::Device& device, const kernels::Specialisation& built_in,
                        std::string_view report);

}  // namespace tandem::daemon
