#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "daemon/devices/reach.hpp"
#include "tests/cpu/cpu_kernel.hpp"
#include "tests/cpu/random_kernel.hpp"

namespace tandem::tests {
namespace {

using Words = std::pair<std::uint64_t, std::uint64_t>;

daemon::KernelLaunch launch_of(const std::string& source, const kernels::Geometry& geometry,
                               const std::vector<std::uint64_t>& arguments) {
  daemon::KernelLaunch launch{};
  launch.kernel = std::make_shared<kernels::PortableKernel>(portable_kernel(source));
  launch.arguments.assign(reinterpret_cast<const char*>(arguments.data()), arguments.size() * sizeof(std::uint64_t));
  launch.geometry = geometry;
  return launch;
}

/// The first word of `memory` that the argument at `offset` may touch, and the one after the last.
Words words_reached(const daemon::KernelLaunch& launch, std::uint32_t offset, const FencedWords& memory) {
  const std::uint64_t start = address_of(memory);
  for (const kernels::PointerArgument& pointer : launch.kernel->facts().pointers()) {
    if (pointer.offset() == offset) {
      const auto range = daemon::Reach(launch).through(pointer, {start, start + memory.words().size_bytes()});
      return {(range.begin - start) / 4, (range.end - start + 3) / 4};
    }
  }
  return {0, 0};
}

/// What columns 10 to 19 of rows 3 and 4 read, when `n` is 100.
Words words_read(const std::string& statement) {
  const FencedWords memory(16384);
  auto launch = launch_of(
      "kernel void test(global const int* in, global int* out, long size) {"
      "int x = get_global_id(0), y = get_global_id(1), n = size;" +
          statement + "}",
      {.global_size = {100, 100, 1}, .dimensions = 2}, {address_of(memory), 0, 100});
  launch.box = {{10, 3, 0}, {20, 5, 1}};
  return words_reached(launch, 0, memory);
}

TEST(Footprints, FollowFlattenedIndicesAndStencils) {
  EXPECT_EQ(words_read("out[x] = in[y * n + x];"), Words(310, 420));
  EXPECT_EQ(words_read("out[x] = in[(y - 1) * n + x] + in[y * n + x + 1];"), Words(210, 421));
  EXPECT_EQ(words_read("out[x] = in[n - 1 - x];"), Words(80, 90));
}

TEST(Footprints, SeeThroughClampsGuardsAndLoops) {
  EXPECT_EQ(words_read("out[x] = in[clamp(x * 8, 90, n)];"), Words(90, 101));
  EXPECT_EQ(words_read("if (x < n - 85) out[x] = in[x];"), Words(10, 15));
  EXPECT_EQ(words_read("if (x > n) out[x] = in[x];"), Words(0, 0));
  EXPECT_EQ(words_read("int sum = 0; for (int k = 0; k < n; ++k) sum += in[y * n + k]; out[x] = sum;"),
            Words(300, 500));
}

TEST(Footprints, BoundIndirectIndicesOnlyByTheirTypeOrMask) {
  EXPECT_EQ(words_read("out[x] = in[out[y]];"), Words(0, 16384));
  EXPECT_EQ(words_read("out[x] = in[(uchar)out[y]];"), Words(0, 256));
  EXPECT_EQ(words_read("out[x] = in[(uint)out[y] % 1000u & 63];"), Words(0, 64));
}

/// Nothing is written outside the footprint, and nothing outside it changes the results.
TEST(Footprints, HoldAllThatRandomKernelsTouch) {
  std::size_t narrowed = 0;
  for (std::uint64_t seed = 1001; seed <= 1100; ++seed) {
    const RandomKernel random = random_kernel(seed);
    if (random.overlaps) {
      continue;
    }
    const kernels::Geometry& geometry = random.geometry;
    const kernels::Extent& size = geometry.global_size;
    SCOPED_TRACE(random.source);
    std::mt19937 engine(seed);
    const FencedWords input(RandomKernel::input_words);
    const FencedWords output(size[0] * size[1] * size[2] * RandomKernel::output_words);
    const FencedWords counters(16);
    std::ranges::generate(input.words(), std::ref(engine));
    const std::vector<std::uint64_t> arguments{address_of(output), address_of(input), address_of(counters), size[0],
                                               address_of(output)};
    auto launch = launch_of(random.source, geometry, arguments);
    for (std::size_t dimension = 0; dimension < 3; ++dimension) {
      const auto units =
          size[dimension] / (launch.kernel->facts().observes_groups() ? geometry.group_size[dimension] : 1);
      launch.box.begin[dimension] = engine() % units;
      launch.box.end[dimension] = std::min(units, launch.box.begin[dimension] + 1 + (engine() % 20));
    }
    kernels::Target oracle;
    oracle.set_unvectorised(true);
    const CpuKernel code(*launch.kernel, oracle, promises_for(*launch.kernel, geometry, false));
    code.run_box(geometry, arguments, launch.box);
    const std::vector<std::uint32_t> expected = output.copy();

    const auto [first_read, end_read] = words_reached(launch, 8, input);
    const auto [first_written, end_written] = words_reached(launch, 0, output);
    std::ranges::generate(input.words().first(first_read), std::ref(engine));
    std::ranges::generate(input.words().subspan(end_read), std::ref(engine));
    std::ranges::fill(output.words(), 0);
    code.run_box(geometry, arguments, launch.box);
    std::ranges::fill(output.words().first(first_written), 0);
    std::ranges::fill(output.words().subspan(end_written), 0);
    ASSERT_TRUE(output.copy() == expected) << "seed " << seed;
    narrowed += end_read - first_read < RandomKernel::input_words ? 1 : 0;
  }
  EXPECT_GT(narrowed, 20U);
}

}  // namespace
}  // namespace tandem::tests
