// Where a launch records its calls to printf. Shared by the compiler and the executor, and free of LLVM.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "wire/limits.hpp"

namespace tandem::kernels {

/// All zero when the launch starts. A call adds the length of its record to `wanted_words`, and writes the record
/// where that pointed before, unless it would not fit.
///
/// A record is one more than the call's index in KernelFacts.print_calls, and then a word for each element of each of
/// that PrintCall's values.
struct PrintBuffer {
  static constexpr std::size_t capacity = wire::print_buffer_bytes / sizeof(std::uint64_t);
  /// Set in `wanted_words` after the record of a failed assertion, which leaves no room for further records.
  static constexpr std::uint64_t assertion_failed = std::uint64_t{1} << 63;

  std::uint64_t wanted_words;
  std::array<std::uint64_t, capacity> words;
};

/// The format of a failed assertion's record. Its first character only tells it from a program's own.
inline constexpr std::string_view assertion_format =
    "\033%s:%u: the assertion '%s' failed in the work-item (%lu, %lu, %lu)";

}  // namespace tandem::kernels
