// Between one vector for each field and one wide vector that has the fields interleaved, as they lie in memory.
#pragma once

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {

llvm::Value* interleave(Builder& builder, llvm::ArrayRef<llvm::Value*> fields);
ValueList deinterleave(Builder& builder, llvm::Value* wide, unsigned field_count);

/// Cuts a vector into `count` of equal length.
ValueList slice(Builder& builder, llvm::Value* wide, unsigned count);

/// Does a lanewise `operation` that needs vectors of exactly `length` elements, on scalars or vectors of any one
/// length.
llvm::Value* emit_by_registers(Builder& builder, const ValueList& operands, unsigned length,
                               llvm::function_ref<llvm::Value*(ValueList)> operation);

}  // namespace tandem::kernels::cpu
