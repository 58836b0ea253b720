// Where a launch records its calls to printf. Shared by the compiler and the executor, and free of LLVM.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "wire/limits.hpp"

namespace tandem::kernels {

/// All zero when the launch starts. A call adds the length of its record to `wanted_words`, and writes the record
/// where that pointed before, unless it would not fit.
///
/// A record is one more than the call's index in KernelFacts.print_calls, and then a word for each element of each of
/// that PrintCall's values.
struct PrintBuffer {
  static constexpr std::size_t capacity = wire::print_buffer_bytes / sizeof(std::uint64_t);

  std::uint64_t wanted_words;
  std::array<std::uint64_t, capacity> words;
};

}  // namespace tandem::kernels
