// Where the accesses of one launch land, in closed form, so that any tile's bytes follow without evaluating formulas.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/footprint.hpp"
#include "scheduler/reach.hpp"

namespace tandem::scheduler {

/// One thing that an address depends on, which takes the values from 0 to `count` - 1 wherever the access runs. So a
/// guard can make `count` less than the launch's extent.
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
  /// `start` is one value, and the access runs for all values of the counters in `strides` that put it inside `hull`,
  /// when the other counters are 0.
  bool certain = false;
  /// No two runs of it, by any work-items, have the same values of the counters in `strides`.
  bool unrepeated = false;
  /// Its index in kernels::memory_accesses() of the portable form.
  std::uint32_t access = 0;
  /// Those of the like accesses in other arms of a branch, which it stands for too. At most one of them all runs.
  std::vector<std::uint32_t> twins = {};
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

  [[nodiscard]] bool writes() const { return write != Write::never; }
  /// For the slabs from `first` up to but excluding `last`. May be empty.
  [[nodiscard]] Range of(std::uint64_t first, std::uint64_t last) const;
};

/// The patterns' projection on one dimension of the box. Those of one pointer that have the same step and lie near each
/// other are merged. No sweep both reads and writes.
std::vector<Sweep> sweeps(std::span<const Pattern> patterns, std::uint32_t dimension);

/// Whether the launch touches each byte of the hull for certain, and exactly once.
bool covers_once(const Pattern& pattern);

/// The longest run of bytes that the launch overwrites for certain through one pointer. May be empty.
Range overwritten(std::span<const Pattern> patterns, std::uint32_t pointer);

}  // namespace tandem::scheduler
