#pragma once

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {

class SlotMemory;

/// The current work-item's element of the array that SlotMemory placed at `offset`.
llvm::Value* slot_address(Builder& builder, llvm::Value* offset, std::uint64_t element_bytes);

/// Moves a body's stack arrays into slot memory.
///
/// With `interleave`, an array that is only indexed, in elements of one size, is laid out with the slots innermost, so
/// that a vector of work-items reads one index with one dense load.
void place_private_arrays(llvm::Function& body, SlotMemory& memory, bool interleave);

}  // namespace tandem::kernels::cpu
