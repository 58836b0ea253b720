#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/abi.hpp"

namespace tandem::daemon {

/// Cuts a box into numbered pieces, each a whole number of tiles, and turns any run of pieces back into at most five
/// boxes. Where there are rows enough to share out, a piece is made of whole rows.
class Tiling {
 public:
  Tiling(const kernels::Box& box, const kernels::Extent& tile, std::size_t workers) : box_(box), tile_(tile) {
    for (std::size_t dimension = 0; dimension < 3; ++dimension) {
      tiles_[dimension] = divide_up(box.end[dimension] - box.begin[dimension], tile[dimension]);
    }
    const std::uint64_t rows = tiles_[1] * tiles_[2];
    tiles_per_piece_ = rows >= rows_per_worker * workers ? tiles_[0] * divide_up(rows, most_pieces)
                                                         : divide_up(tiles_[0] * rows, most_pieces);
    pieces_ = static_cast<std::uint32_t>(divide_up(tiles_[0] * rows, tiles_per_piece_));
  }

  [[nodiscard]] std::uint32_t pieces() const { return pieces_; }

  template <typename Look>
  void visit_boxes(std::uint32_t begin, std::uint32_t end, Look look) const {
    const kernels::Extent stride{1, tiles_[0], tiles_[0] * tiles_[1]};
    const std::uint64_t last = std::min(end * tiles_per_piece_, stride[2] * tiles_[2]);
    for (std::uint64_t position = begin * tiles_per_piece_; position < last;) {
      const kernels::Extent at{position % tiles_[0], position / stride[1] % tiles_[1], position / stride[2]};
      // The box spans all of the dimensions below `along`, and one tile of those above.
      std::size_t along = 0;
      while (along < 2 && at[along] == 0 && last - position >= stride[along + 1]) {
        ++along;
      }
      const std::uint64_t count = std::min(tiles_[along] - at[along], (last - position) / stride[along]);
      kernels::Box part = box_;
      for (std::size_t dimension = along; dimension < 3; ++dimension) {
        part.begin[dimension] += at[dimension] * tile_[dimension];
        const std::uint64_t extent = (dimension == along ? count : 1) * tile_[dimension];
        part.end[dimension] = std::min(part.end[dimension], part.begin[dimension] + extent);
      }
      look(part);
      position += count * stride[along];
    }
  }

 private:
  static constexpr std::uint64_t most_pieces = std::uint64_t{1} << 24;
  /// With fewer, whole rows would balance badly.
  static constexpr std::uint64_t rows_per_worker = 16;

  static std::uint64_t divide_up(std::uint64_t dividend, std::uint64_t divisor) { return (dividend - 1) / divisor + 1; }

  kernels::Box box_;
  kernels::Extent tile_;
  kernels::Extent tiles_{};
  std::uint64_t tiles_per_piece_ = 1;
  std::uint32_t pieces_ = 1;
};

}  // namespace tandem::daemon
