#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace tandem::scheduler {

/// From `begin` up to but excluding `end`.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  [[nodiscard]] bool overlaps(Range other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
  /// May be empty, with a size of 0.
  [[nodiscard]] Range clipped_to(Range other) const {
    const std::uint64_t first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }
  /// The least range that contains both, where an empty one counts for nothing.
  [[nodiscard]] Range joined_with(Range other) const {
    if (empty() || other.empty()) {
      return empty() ? other : *this;
    }
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  bool operator==(const Range&) const = default;
};

enum class Write : std::uint8_t {
  never,
  /// Bytes that it leaves alone must keep their values.
  may,
  /// The earlier content is overwritten for certain, or given up.
  must,
};

/// What a node does with a range of one allocation.
struct Use {
  Range range;
  bool reads = false;
  Write write = Write::never;
  /// The bytes live only in host memory, where every device reaches them: shared USM.
  bool in_place = false;

  [[nodiscard]] bool writes() const { return write != Write::never; }
  [[nodiscard]] bool needs_content() const { return reads || write == Write::may; }
};

/// All that a node may touch. Uses may overlap; reads then see the content from before the node.
using Footprint = std::span<const Use>;

}  // namespace tandem::scheduler
