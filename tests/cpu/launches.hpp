// Launches of OpenCL C kernels that are analysed and not run.
#pragma once

#include <string>
#include <vector>

#include "daemon/devices/device.hpp"

namespace tandem::tests {

/// Of the whole range. Each argument takes 8 bytes.
inline daemon::KernelLaunch whole_launch(std::shared_ptr<const kernels::PortableKernel> kernel,
                                         const kernels::Geometry& geometry,
                                         const std::vector<std::uint64_t>& arguments) {
  daemon::KernelLaunch launch{};
  launch.kernel = std::move(kernel);
  launch.arguments.assign(reinterpret_cast<const char*>(arguments.data()), arguments.size() * sizeof(std::uint64_t));
  launch.geometry = geometry;
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    launch.box.end[dimension] = geometry.global_size[dimension] /
                                (launch.kernel->facts().observes_groups() ? geometry.group_size[dimension] : 1);
  }
  return launch;
}

}  // namespace tandem::tests
