// Whole-function vectorisation: the lanes of each vector are work-items.
//
// Branches on which all lanes agree stay branches. Elsewhere each block runs in turn under a mask, and is skipped if
// no lane wants it; a loop goes on while any lane does.
#pragma once

#include "kernels/cpu/tile.hpp"

namespace tandem::kernels::cpu {

struct Processor;

/// Whether every value that differs between lanes has a type that a vector can hold.
bool can_vectorise(const Flow& flow, const Shapes& shapes);

/// A new function that runs a barrier-free body for a tile. Its ids and slot are those of the tile's first work-item.
llvm::Function* vectorise(Flow& flow, const Tile& tile, const Processor& processor);

}  // namespace tandem::kernels::cpu
