#pragma once

#include <cstdint>
#include <string>

#include "kernels/abi.hpp"

namespace tandem::tests {

/// A race-free kernel with no undefined behaviour, and a launch for it:
///
///     kernel void test(global uint* out, global const uint* in, global uint* counters, long width, global uint* again)
///
/// `width` is the first global size, and `again` is `out`. `in` has input_words, `out` output_words for each work-item,
/// `counters` 16.
struct RandomKernel {
  static constexpr std::size_t input_words = 16384;
  static constexpr std::size_t output_words = 12;

  std::string source;
  kernels::Geometry geometry;
  /// Whether it uses `again`.
  bool overlaps = false;
};

RandomKernel random_kernel(std::uint64_t seed);

}  // namespace tandem::tests
