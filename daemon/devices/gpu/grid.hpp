// From a box of work to the grids that run it.
#pragma once

#include <cstdint>
#include <functional>

#include "kernels/abi.hpp"
#include "kernels/gpu/arguments.hpp"
#include "tandem/v1/device.pb.h"

namespace tandem::daemon::gpu {

/// The block for a kernel that cannot observe it: whole waves along the fastest dimension, square enough for
/// neighbouring rows to share the cache, and small enough for every compute unit to get work.
kernels::Extent choose_block(const kernels::Box& box, const v1::Device& device);

/// Calls `run(slice, blocks)` for grids that together cover `box` once and keep to the limits of both vendors. The
/// box is in groups of `block` if `in_groups`, else in work-items.
void for_each_grid(const kernels::Geometry& geometry, const kernels::Box& box, const kernels::Extent& block,
                   bool in_groups, const std::function<void(kernels::GpuSlice&, const kernels::Extent&)>& run);

}  // namespace tandem::daemon::gpu
