// Splits the interior of a range from its edges.
//
// Most guesses about guards, clamps and remainders depend on ids and arguments alone, so they can all be tested before
// a tile starts. A tile that passes runs code in which they are facts: no masks, no gathers and no further tests.
#pragma once

#include "kernels/cpu/tile.hpp"

namespace tandem::kernels::cpu {

/// The guesses worth testing first. A tile that fails loses its interleaving, so if `precious` is set, branches are
/// guessed only if they decide whether that block runs.
Assumptions choose_assumptions(Flow& flow, Axes axes, const llvm::BasicBlock* precious);

struct InteriorTest {
  /// Has a body's parameters, and returns whether the tile's assumptions hold.
  llvm::Function* function = nullptr;
  /// Whether it reads nothing but the tile's ids, so that it is a constant for each tile of a group.
  bool needs_only_ids = false;
};

InteriorTest build_interior_test(Flow& flow, const Tile& tile);

}  // namespace tandem::kernels::cpu
