#pragma once

#include <cstdint>

#include "kernels/cpu/shapes.hpp"

namespace tandem::kernels::cpu {

/// The work-items that one call of a vector function runs: `rows` rows of `parts` vectors of `lanes` lanes.
///
/// Several parts hide latency. Several rows do so too, and share whatever does not depend on the row.
struct Tile {
  Axes axes = {};
  unsigned lanes = 1;
  unsigned parts = 1;
  unsigned rows = 1;
  /// Only the first Parameter::active_lanes lanes hold work-items.
  bool masked = false;
  /// Whether the first work-item's id along the lanes is a multiple of `lanes`.
  bool aligned = false;
  /// How many slots apart the rows are.
  std::uint64_t row_slots = 0;
  /// Tested before the tile runs. See interior.hpp.
  Assumptions assumptions = {};

  [[nodiscard]] unsigned width() const { return lanes * parts; }
  [[nodiscard]] unsigned vectors() const { return rows * parts; }

  /// For a tile of one lane: the same work-items as rows, whose values stay scalars or the kernel's own vectors.
  [[nodiscard]] Tile as_rows() const {
    return {.axes = {axes.lanes, axes.lanes}, .rows = parts, .row_slots = 1, .assumptions = assumptions};
  }
};

/// One vector of a tile.
struct Place {
  unsigned row;
  unsigned part;
};

}  // namespace tandem::kernels::cpu
