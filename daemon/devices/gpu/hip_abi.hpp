// The numbers and layouts that Tandem assumes of HIP 5, 6 and 7. tests/gpu/hip_headers_test.cpp checks them.
#pragma once

#include "daemon/devices/gpu/driver.hpp"

namespace tandem::daemon::gpu::hip {

inline constexpr Attributes attributes{.compute_units = 63,
                                       .clock_khz = 5,
                                       .cache_bytes = 19,
                                       .local_memory_bytes = 74,
                                       .max_group_size = 56,
                                       .max_group_extent_x = 26,
                                       .lanes = 87};

/// Where hipDeviceProp_t has gcnArchName. The plain function fills the old layout in every version.
inline constexpr std::size_t old_architecture_offset = 396;
inline constexpr std::size_t r0600_architecture_offset = 1160;

struct KernelNodeParameters {
  std::array<unsigned, 3> block;
  void** extra;
  FunctionHandle function;
  std::array<unsigned, 3> blocks;
  void** parameters;
  unsigned local_bytes;
};

}  // namespace tandem::daemon::gpu::hip
