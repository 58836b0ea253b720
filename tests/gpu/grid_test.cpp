#include "daemon/devices/gpu/grid.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace tandem::daemon::gpu {
namespace {

using kernels::Extent;
using testing::ElementsAre;

v1::Device gpu_with_waves_of(unsigned lanes) {
  v1::Device device;
  device.set_lanes(lanes);
  device.set_compute_units(100);
  device.set_max_group_size(1024);
  for (const unsigned extent : {1024, 1024, 64}) {
    device.add_max_group_extent(extent);
  }
  return device;
}

TEST(Blocks, FollowTheShapeAndSizeOfTheBox) {
  const auto block_for = [](const Extent& extent, unsigned lanes = 32) {
    return choose_block({.end = extent}, gpu_with_waves_of(lanes));
  };
  EXPECT_THAT(block_for({1 << 24, 1, 1}), ElementsAre(256, 1, 1));
  EXPECT_THAT(block_for({4096, 4096, 1}), ElementsAre(32, 8, 1));
  EXPECT_THAT(block_for({4096, 4096, 1}, 64), ElementsAre(64, 4, 1));
  EXPECT_THAT(block_for({3, 1 << 20, 1}), ElementsAre(4, 64, 1));
  EXPECT_THAT(block_for({1, 1, 1 << 24}), ElementsAre(1, 1, 64));
  EXPECT_THAT(block_for({8192, 1, 1}), ElementsAre(64, 1, 1));
  EXPECT_THAT(block_for({1, 1, 1}), ElementsAre(1, 1, 1));
}

TEST(Grids, TileRandomBoxesWithinTheLimits) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 2000; ++round) {
    kernels::Box box;
    for (std::size_t d = 0; d < 3; ++d) {
      box.begin[d] = random() % 1000;
      box.end[d] = box.begin[d] + 1 + (random() >> (d == 0 ? 30 : 46) >> random() % 16);
    }
    const bool in_groups = round % 2 == 0;
    const Extent block = in_groups ? Extent{1 + random() % 9, 3, 2} : choose_block(box, gpu_with_waves_of(64));
    // Where the next grid must start: they come in order, x first.
    Extent next = box.begin;
    for_each_grid({}, box, block, in_groups, [&](const kernels::GpuSlice& slice, const Extent& blocks) {
      ASSERT_EQ(slice.begin, next);
      for (std::size_t d = 0; d < 3; ++d) {
        const std::uint64_t unit = in_groups ? 1 : block[d];
        ASSERT_LE(slice.end[d], box.end[d]);
        ASSERT_EQ(blocks[d], (slice.end[d] - slice.begin[d] + unit - 1) / unit);
        ASSERT_LT(blocks[d], std::uint64_t{1} << (d == 0 ? 31 : 16));
        ASSERT_LT(blocks[d] * block[d], std::uint64_t{1} << 32);
      }
      std::size_t d = 0;
      for (; d < 2 && slice.end[d] == box.end[d]; ++d) {
        next[d] = box.begin[d];
      }
      next[d] = slice.end[d];
    });
    ASSERT_THAT(next, ElementsAre(box.begin[0], box.begin[1], box.end[2]));
  }
}

}  // namespace
}  // namespace tandem::daemon::gpu
