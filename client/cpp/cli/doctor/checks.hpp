// The kernels of the self-test, and the answers that they must give.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tandem/v1/device.pb.h"

namespace tandem::client::cli {

/// Each kernel takes `out`, `in` and `spare`, which have a word for each work-item. Only `in` starts other than zero.
struct Check {
  static constexpr std::uint32_t items = 1024;
  static constexpr std::uint32_t group = 64;
  using Words = std::span<const std::uint32_t>;

  std::string name;
  /// OpenCL C, in which `i` is the work-item, `l` its place in its group, and `x` and `y` are two words of `in`.
  std::string body;
  std::function<std::uint32_t(Words in, std::uint32_t i, std::uint32_t x, std::uint32_t y)> expected;
  /// For floats, in units of the last place.
  std::uint32_t tolerance = 0;
};

/// Those that the device has the features for.
std::vector<Check> checks_for(const v1::Device& device);

/// A program in which check N is the kernel `checkN`.
std::string source_of(const std::vector<Check>& checks);

}  // namespace tandem::client::cli
