// What a kernel's attributes ask of a launch.
#pragma once

#include <sycl/detail/launch.hpp>
#include <sycl/device.hpp>

namespace sycl::detail {

/// Null if the kernel has no such attributes.
const KernelDemands* demands_of(const KernelEntry& entry);

/// Why the device cannot run such a kernel, or null if it can.
const char* unmet_demand(const KernelDemands& demands, const device& target);

/// Throws errc::kernel_not_supported for the wrong device, and errc::nd_range for the wrong size of group.
void check_demands(const KernelEntry& entry, const device& target, const LaunchShape& shape);

}  // namespace sycl::detail
