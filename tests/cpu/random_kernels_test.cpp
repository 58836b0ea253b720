#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "tests/cpu/cpu_kernel.hpp"
#include "tests/cpu/random_kernel.hpp"

namespace tandem::tests {
namespace {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

/// The outputs, then the counters.
std::vector<std::uint32_t> results_of(const CpuKernel& code, const kernels::Geometry& geometry,
                                      const FencedWords& input, std::uint64_t cut) {
  const kernels::Extent& size = geometry.global_size;
  const FencedWords output(size[0] * size[1] * size[2] * RandomKernel::output_words);
  const FencedWords counters(16);
  code.run(geometry, {address_of(output), address_of(input), address_of(counters), size[0], address_of(output)}, cut);
  std::vector<std::uint32_t> results = output.copy();
  results.insert(results.end(), counters.words().begin(), counters.words().begin() + 16);
  return results;
}

void compare_with_oracle(std::uint64_t seed) {
  const RandomKernel random = random_kernel(seed);
  const kernels::Geometry& geometry = random.geometry;
  SCOPED_TRACE("TANDEM_FIRST_SEED=" + std::to_string(seed) + ", global " +
               testing::PrintToString(geometry.global_size) + ", group " + testing::PrintToString(geometry.group_size) +
               "\n" + random.source);
  std::mt19937 engine(seed);
  const FencedWords input(RandomKernel::input_words);
  std::ranges::generate(input.words(), std::ref(engine));
  const kernels::PortableKernel kernel = portable_kernel(random.source);

  const std::vector<std::string> architectures = runnable_architectures();
  kernels::Target target;
  target.set_architecture(architectures[std::min<std::size_t>(engine() % 4, architectures.size() - 1)]);
  target.set_plan_for_avx512(target.architecture() == "x86-64-v3" && engine() % 4 == 0);
  target.set_cache_bytes(engine() % 2);
  kernels::Specialisation promises = promises_for(kernel, geometry, engine() % 2 == 0);
  promises.set_distinct_pointers(!random.overlaps);
  if (engine() % 2 == 0) {
    kernels::ConstantArgument& width = *promises.add_constants();
    width.mutable_place()->set_offset(24);
    width.mutable_place()->set_bytes(8);
    width.set_value(geometry.global_size[0]);
  }
  const CpuKernel vectorised(kernel, target, promises);

  target.set_unvectorised(true);
  target.set_plan_for_avx512(false);
  kernels::Specialisation least;
  *least.mutable_group_size() = promises.group_size();
  const auto expected = results_of(CpuKernel(kernel, target, least), geometry, input, 0);
  const auto actual =
      results_of(vectorised, geometry, input, engine() % (geometry.global_size[0] / geometry.group_size[0]));
  const auto difference = std::ranges::mismatch(expected, actual).in1;
  EXPECT_TRUE(difference == expected.end()) << "word " << difference - expected.begin() << " of " << expected.size()
                                            << " differs on " << target.architecture() << "\n"
                                            << vectorised.report();
}

TEST(RandomKernels, MatchTheOracleBitForBit) {
  const std::uint64_t first = setting("TANDEM_FIRST_SEED", 1);
  const std::uint64_t count = setting("TANDEM_RANDOM_KERNELS", 300);
  for (std::uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    // If the kernel crashes, the last line names it.
    std::printf("seed %lu\r", seed);
    std::fflush(stdout);
    compare_with_oracle(seed);
  }
}

/// It took fmin of two lanes, on which LLVM crashed.
TEST(KernelsThatOnceFailed, MatchTheOracle) { compare_with_oracle(1'010'124); }

}  // namespace
}  // namespace tandem::tests
