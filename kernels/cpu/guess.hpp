// Operations that are linear in pieces: extensions, clamps, quotients, remainders and comparisons of a linear value.
//
// Most tiles lie within one piece. The vectoriser guesses so, tests the guess on the tile's two ends with scalar
// code, and keeps a gather for the tiles where it fails.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {

class Shapes;

/// Whether the instruction can be evaluated harmlessly on operands that were guessed wrongly.
bool can_guess(const llvm::Instruction& instruction);

/// The stride within a piece, if the instruction is such an operation and a tile is likely to fit in a piece.
std::optional<std::int64_t> likely_stride(const llvm::Instruction& instruction, const Shapes& shapes);

struct Guess {
  llvm::Value* first_lane;
  /// True if the following lanes differ by the stride.
  llvm::Value* holds;
};

/// Evaluates an instruction whose shape is linear or likely in the first of `lanes` lanes, given its operands there.
/// `holds` speaks of this step only.
Guess emit_first_lane(Builder& builder, const llvm::Instruction& instruction, const Shapes& shapes, unsigned lanes,
                      llvm::function_ref<llvm::Value*(llvm::Value*)> first_lane_of);

}  // namespace tandem::kernels::cpu
