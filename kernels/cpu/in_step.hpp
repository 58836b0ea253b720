// Sub-groups that run in step: a tile is exactly one sub-group, so that its barriers cost nothing and its shuffles
// are permutations of vectors.
#pragma once

#include <array>

#include "kernels/cpu/tile_values.hpp"
#include "kernels/portable/sub_groups.hpp"

namespace tandem::kernels::cpu {

struct Processor;

/// The work-items of each sub-group, as a box at the start of dimensions 0 and 1.
struct SubGroupBox {
  unsigned width;
  unsigned rows;

  [[nodiscard]] Axes axes() const {
    return {.rows = rows > 1 ? std::optional(1U) : std::nullopt, .sub_group_row = width};
  }
};

/// Nothing if the sub-groups of such a work-group are not all the same box, or if that is one work-item wide.
std::optional<SubGroupBox> sub_group_box(unsigned sub_group_width, const std::array<std::uint64_t, 3>& group_size);

/// The stride of an instruction that is linear only because each row of the tile starts at a multiple of its `width`,
/// such as an id's quotient or remainder by the sub-group's size.
std::optional<std::int64_t> aligned_stride(const llvm::Instruction& instruction, const Shapes& shapes, unsigned width);

TileValue emit_sub_group_call(TileValues& values, const SubGroupCall& call, const Processor& processor);

}  // namespace tandem::kernels::cpu
