// Where the accesses of one launch land, in closed form, so that any tile's bytes follow without evaluating formulas.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/footprint.hpp"
#include "scheduler/reach.hpp"

namespace tandem::scheduler {

/// One thing that an address depends on, which takes the values from 0 to `count` - 1.
struct Stride {
  /// 0 to 2 are the dimensions of the launch's box, which counts groups if the kernel observes them and work-items
  /// otherwise. 3 to 5 are the local ids, and the rest count the rounds of the kernel's loops.
  static constexpr std::uint32_t first_local_id = 3;
  static constexpr std::uint32_t first_loop = 6;

  std::uint32_t counter = 0;
  std::uint64_t count = 1;
  std::int64_t bytes = 0;
  bool operator==(const Stride&) const = default;
};

/// One load, store or update in a kernel. Its address is some value of `start` plus each stride times its counter.
struct Pattern {
  /// The pointer argument that it goes through, by its offset in the argument block.
  std::uint32_t pointer = 0;
  bool reads = false;
  bool writes = false;
  /// How many bytes it touches from that address.
  std::uint32_t bytes = 1;
  Interval start;
  /// In order of counter. Those with a count of 1 or no bytes are left out.
  std::vector<Stride> strides = {};
  /// It touches nothing outside these bytes, which lie in one allocation and may be none.
  Range hull = {};
  /// `start` is one value, and the access runs for every value of the counters that puts it inside `hull`.
  bool certain = false;
  /// No two runs of it, by any work-items, have the same values of the counters in `strides`.
  bool unrepeated = false;
};

/// The bytes that the slabs of a launch touch. A slab is one step of the launch's box along one dimension.
struct Sweep {
  /// The pointer argument, by its offset in the argument block.
  std::uint32_t pointer = 0;
  bool reads = false;
  /// With `must`, slabs write every byte that of() gives for them.
  Write write = Write::never;
  /// Slab 0 keeps to the addresses from `begin` up to `end`, and each next one to those `step` bytes further on.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t step = 0;
  /// No slab touches anything outside it.
  Range hull = {};

  /// For the slabs from `first` up to but excluding `last`. May be empty.
  [[nodiscard]] Range of(std::uint64_t first, std::uint64_t last) const;
};

}  // namespace tandem::scheduler
