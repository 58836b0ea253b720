#include "daemon/devices/cpu/cpu_code.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tandem::daemon {

CpuCode::CpuCode(const kernels::MachineCode& code)
    : scratch_bytes(code.scratch_bytes()),
      translation(code.translation()),
      library_(support::SharedObject::from_bytes(code.binary())) {
  entry = reinterpret_cast<kernels::CpuEntry>(library_.symbol(kernels::entry_name));
  if (scratch_bytes > most_scratch_bytes) {
    throw std::runtime_error(fmt::format(
        "the work-items that run together need {} bytes of private memory, and the CPU's limit is {} MiB: use smaller "
        "private arrays or, if the kernel has barriers, smaller groups",
        scratch_bytes, most_scratch_bytes >> 20));
  }
  for (int dimension = 0; dimension < std::min(code.tile_size(), 3); ++dimension) {
    tile[dimension] = std::max(code.tile(dimension), 1U);
  }
}

}  // namespace tandem::daemon
