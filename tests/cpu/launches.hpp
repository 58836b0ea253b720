// Launches of OpenCL C kernels that are analysed and not run.
#pragma once

#include <string>
#include <vector>

#include "daemon/devices/device.hpp"
#include "tests/harness/compiling.hpp"

namespace tandem::tests {

/// Of the whole range. Each argument takes 8 bytes.
inline daemon::KernelLaunch whole_launch(std::shared_ptr<const kernels::PortableKernel> kernel,
                                         const kernels::Geometry& geometry,
                                         const std::vector<std::uint64_t>& arguments) {
  daemon::KernelLaunch launch{};
  launch.kernel = std::move(kernel);
  launch.arguments.assign(reinterpret_cast<const char*>(arguments.data()), arguments.size() * sizeof(std::uint64_t));
  launch.geometry = geometry;
  launch.box = test::whole_box(*launch.kernel, geometry);
  return launch;
}

}  // namespace tandem::tests
