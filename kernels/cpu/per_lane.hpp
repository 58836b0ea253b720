// Instructions that no vector instruction does: atomics, volatile accesses and calls.
#pragma once

#include "kernels/cpu/tile_values.hpp"

namespace tandem::kernels::cpu {

/// Runs the instruction for each lane of one vector that is set in `active`, in a loop; or, if that is null, for all
/// lanes in straight code. Returns the vector of results, if they are used.
llvm::Value* emit_lane_by_lane(TileValues& values, llvm::Instruction& instruction, Place place, llvm::Value* active);

/// Runs the instruction for each active lane in turn, except that updates of one address are combined first if they
/// add, subtract or have unused results.
TileValue emit_per_lane(TileValues& values, llvm::Instruction& instruction, const Mask& mask);

/// Whether emit_per_lane does the atomic once for a whole row.
bool combines_across_lanes(const llvm::Instruction& instruction, const Shapes& shapes);

/// One thread runs a whole group, so its local memory needs no atomic instructions. This holds for vector code only
/// if each update is still done lane by lane, so it is applied to the finished function.
void demote_local_atomics(llvm::Function& function);

}  // namespace tandem::kernels::cpu
