// Fourier transforms on the CPU, by pocketfft.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tandem::daemon {

/// Unscaled transforms along one axis of an array.
struct AxisTransform {
  bool is_double = false;
  /// If so, a forward transform's input is real, and a backward one's output.
  bool is_real = false;
  bool backward = false;
  /// Of the real array, if there is one.
  std::vector<std::size_t> shape;
  std::size_t axis = 0;
  std::uintptr_t input = 0;
  std::uintptr_t output = 0;
  /// In bytes.
  std::vector<std::ptrdiff_t> input_steps;
  std::vector<std::ptrdiff_t> output_steps;
};

void transform(const AxisTransform& work, std::size_t threads = 1);

}  // namespace tandem::daemon
