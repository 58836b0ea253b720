#pragma once

#include <algorithm>
#include <memory>

#include "daemon/executor/programs.hpp"

namespace tandem::daemon {

/// A kernel of the executor's own making, which belongs to no program and has no named parameters.
inline std::shared_ptr<Kernel> make_own_kernel(kernels::PortableKernel portable) {
  auto kernel = std::make_shared<Kernel>();
  kernel->name = kernel->display_name = portable.facts().display_name();
  kernel->signature = &v1::KernelSignature::default_instance();
  kernel->analysed = kernel->prepared = true;
  kernel->costs.instructions = std::max(1.0, static_cast<double>(portable.facts().instructions()));
  kernel->portable = std::make_shared<kernels::PortableKernel>(std::move(portable));
  return kernel;
}

}  // namespace tandem::daemon
