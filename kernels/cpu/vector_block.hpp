#pragma once

#include "kernels/cpu/access_groups.hpp"
#include "kernels/cpu/tile_values.hpp"

namespace tandem::kernels::cpu {

struct Processor;

/// Emits an instruction whose shape is not varying.
void emit_scalars(TileValues& values, llvm::Instruction& instruction, const Mask& mask);

/// Emits, for a whole tile, all instructions of a block but its phis and its terminator.
void emit_instructions(TileValues& values, llvm::BasicBlock& block, const Mask& mask, const AccessGroups& groups,
                       const Processor& processor);

}  // namespace tandem::kernels::cpu
