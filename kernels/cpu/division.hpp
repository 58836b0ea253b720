// x86 has no vector division of integers, and a lane that is switched off may hold any divisor.
#pragma once

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {

/// A quotient or remainder of two vectors, which never traps.
llvm::Value* emit_division(Builder& builder, llvm::Instruction::BinaryOps operation, llvm::Value* dividend,
                           llvm::Value* divisor);

/// Whether the vector form of the instruction is a scalar division for each lane.
bool divides_lane_by_lane(const llvm::Instruction& instruction);

}  // namespace tandem::kernels::cpu
