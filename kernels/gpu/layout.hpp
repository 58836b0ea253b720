// How a GPU's threads share the work of one launch. Every layout of a kernel gives the same bits, so the executor may
// try them on real launches and keep the fastest. It passes them around as bytes that it does not read.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>

namespace tandem::kernels {

/// The fastest-moving dimension comes first.
using Triple = std::array<std::uint32_t, 3>;

constexpr std::uint64_t volume(const Triple& extent) { return std::uint64_t{extent[0]} * extent[1] * extent[2]; }

/// A unit is a group if the kernel observes groups, and otherwise a work-item.
struct Layout {
  /// The units that one thread works on together.
  Triple tile{1, 1, 1};
  /// In threads. If the kernel observes groups it divides the group, and each thread stands for several work-items.
  Triple block{1, 1, 1};
  /// How far apart a tile's units lie in the first dimension. It divides the block's width.
  std::uint32_t spacing = 1;
  /// The most copies of a long innermost loop's body.
  std::uint32_t unroll = 1;
  /// Unless 0, each round of such a loop loads what the next will use.
  std::uint32_t load_ahead = 0;
  /// Unless 0, a block gathers its updates of global counters in local memory.
  std::uint32_t gathers_updates = 0;

  bool operator==(const Layout&) const = default;
};

class UnsuitableLayout : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A box of units.
struct Units {
  Triple begin;
  Triple end;

  [[nodiscard]] constexpr Triple extent() const { return {end[0] - begin[0], end[1] - begin[1], end[2] - begin[2]}; }
};

}  // namespace tandem::kernels
