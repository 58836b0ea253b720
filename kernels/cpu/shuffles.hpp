// Between one vector for each field and one wide vector that has the fields interleaved, as they lie in memory.
#pragma once

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {

llvm::Value* interleave(Builder& builder, llvm::ArrayRef<llvm::Value*> fields);
ValueList deinterleave(Builder& builder, llvm::Value* wide, unsigned field_count);

}  // namespace tandem::kernels::cpu
