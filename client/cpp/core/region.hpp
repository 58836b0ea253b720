#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "client/cpp/core/job.hpp"

namespace tandem::client {

/// One end of a copy that has at least one byte: slices of rows, none overlapping another.
struct Region {
  std::byte* start;
  std::size_t row_bytes;
  std::size_t rows;
  std::size_t slices;
  std::size_t row_pitch;
  std::size_t slice_pitch;

  /// These throw Error if the end is null, overlaps itself or passes the last address.
  static Region source_of(const Copy& copy);
  static Region destination_of(const Copy& copy);

  [[nodiscard]] std::size_t bytes() const { return row_bytes * rows * slices; }
  /// From the first byte to the last, with the gaps.
  [[nodiscard]] std::span<std::byte> extent() const {
    return {start, (slices - 1) * slice_pitch + (rows - 1) * row_pitch + row_bytes};
  }
  [[nodiscard]] std::byte* row(std::size_t index) const {
    return start + index / rows * slice_pitch + index % rows * row_pitch;
  }

  /// Copy part of the region, which starts `offset` bytes into its rows laid back to back.
  void gather(std::size_t offset, std::span<std::byte> packed) const;
  void scatter(std::size_t offset, std::span<const std::byte> packed) const;
};

}  // namespace tandem::client
