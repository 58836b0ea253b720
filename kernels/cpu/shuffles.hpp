// Moving elements between lanes: by fixed patterns, as between a vector for each field and the fields interleaved in
// memory, and by computed ones.
#pragma once

#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {

struct Processor;

llvm::Value* interleave(Builder& builder, llvm::ArrayRef<llvm::Value*> fields);
ValueList deinterleave(Builder& builder, llvm::Value* wide, unsigned field_count);

/// Cuts a vector into `count` of equal length.
ValueList slice(Builder& builder, llvm::Value* wide, unsigned count);

/// Does a lanewise `operation` that needs vectors of exactly `length` elements, on scalars or vectors of any one
/// length.
llvm::Value* emit_by_registers(Builder& builder, const ValueList& operands, unsigned length,
                               llvm::function_ref<llvm::Value*(ValueList)> operation);

/// For a register of `positions`, the words at those places of a power of two of `registers`: at least one of 8 words
/// for AVX2, or two of 16 for AVX-512.
llvm::Value* pick_words(Builder& builder, llvm::ArrayRef<llvm::Value*> registers, llvm::Value* positions);

/// The elements, of 32 or 64 bits, at each of as many 32-bit `sources`. LLVM makes a plain shuffle of it if the sources
/// turn out to be constants.
llvm::Value* permute(Builder& builder, llvm::Value* elements, llvm::Value* sources, const Processor& processor);

}  // namespace tandem::kernels::cpu
