#include "daemon/devices/gpu/grid.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace tandem::daemon::gpu {
namespace {

using kernels::Extent;

std::uint64_t divide_up(std::uint64_t count, std::uint64_t unit) { return (count - 1) / unit + 1; }

/// CUDA takes fewer than 2^31 blocks in x and 2^16 in y and z. HIP also wants fewer than 2^32 threads in each
/// dimension, and some versions truncate rather than refuse.
std::uint64_t max_blocks(unsigned dimension, std::uint64_t block_size) {
  if (dimension > 0) {
    return std::numeric_limits<std::uint16_t>::max();
  }
  return std::min<std::uint64_t>(std::numeric_limits<std::int32_t>::max(),
                                 std::numeric_limits<std::uint32_t>::max() / block_size);
}

Extent shape_block(const Extent& extent, std::uint64_t threads, const v1::Device& device) {
  Extent block{1, 1, 1};
  const auto widen = [&](unsigned dimension, std::uint64_t limit) {
    limit = std::min<std::uint64_t>(limit, device.max_group_extent(static_cast<int>(dimension)));
    while (block[dimension] < extent[dimension] && 2 * block[dimension] <= limit &&
           2 * block[0] * block[1] * block[2] <= threads) {
      block[dimension] *= 2;
    }
  };
  widen(0, device.lanes());
  widen(1, threads);
  widen(0, threads);
  widen(2, threads);
  return block;
}

}  // namespace

Extent choose_block(const kernels::Box& box, const v1::Device& device) {
  constexpr std::uint64_t least_threads = 64;
  constexpr double blocks_for_each_unit = 4;
  const Extent extent{box.end[0] - box.begin[0], box.end[1] - box.begin[1], box.end[2] - box.begin[2]};
  const double items = static_cast<double>(extent[0]) * static_cast<double>(extent[1]) * static_cast<double>(extent[2]);
  std::uint64_t threads = std::min(kernels::max_free_block_size, std::bit_floor(device.max_group_size()));
  while (threads > least_threads &&
         items / static_cast<double>(threads) < blocks_for_each_unit * device.compute_units()) {
    threads /= 2;
  }
  return shape_block(extent, threads, device);
}

void for_each_grid(const kernels::Geometry& geometry, const kernels::Box& box, const Extent& block, bool in_groups,
                   const std::function<void(kernels::GpuSlice&, const Extent&)>& run) {
  kernels::GpuSlice slice{.global_size = geometry.global_size,
                          .global_offset = geometry.global_offset,
                          .group_count = {},
                          .block_size = block,
                          .begin = {},
                          .end = {},
                          .dimensions = geometry.dimensions};
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    slice.group_count[dimension] = divide_up(geometry.global_size[dimension], block[dimension]);
  }
  Extent blocks{};
  const auto for_each_part = [&](unsigned dimension, const auto& inner) {
    const std::uint64_t unit = in_groups ? 1 : block[dimension];
    const std::uint64_t longest = max_blocks(dimension, block[dimension]) * unit;
    for (std::uint64_t begin = box.begin[dimension]; begin < box.end[dimension]; begin = slice.end[dimension]) {
      const std::uint64_t length = std::min(longest, box.end[dimension] - begin);
      slice.begin[dimension] = begin;
      slice.end[dimension] = begin + length;
      blocks[dimension] = divide_up(length, unit);
      inner();
    }
  };
  for_each_part(2, [&] { for_each_part(1, [&] { for_each_part(0, [&] { run(slice, blocks); }); }); });
}

}  // namespace tandem::daemon::gpu
