// Structured control flow for an IRBuilder that stands at the end of an unfinished block.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/IRBuilder.h>

namespace tandem::kernels::cpu {

using Builder = llvm::IRBuilder<>;
using ValueList = llvm::SmallVector<llvm::Value*, 4>;

enum class Odds : std::uint8_t { even, likely };

llvm::BasicBlock* new_block(Builder& builder, const llvm::Twine& name = "");

/// A stack slot in the entry block, for mem2reg to remove.
llvm::AllocaInst* new_variable(Builder& builder, llvm::Type* type);

/// Both arms return lists of the same types, which are merged.
ValueList emit_choice(Builder& builder, llvm::Value* condition, Odds odds, llvm::function_ref<ValueList()> then,
                      llvm::function_ref<ValueList()> otherwise);

void emit_if(Builder& builder, llvm::Value* condition, llvm::function_ref<void()> then,
             llvm::function_ref<void()> otherwise = nullptr);

/// `for (i = begin; i < end; i += step)`, on signed 64-bit numbers that do not overflow.
void emit_for(Builder& builder, llvm::Value* begin, llvm::Value* end, std::int64_t step,
              llvm::function_ref<void(llvm::Value*)> body);

/// Calls the body with the 64-bit number of each lane that is true in a vector of booleans, in rising order.
void emit_for_active_lanes(Builder& builder, llvm::Value* mask, llvm::function_ref<void(llvm::Value*)> body);

/// An integer of `type` whose every byte is `byte`, as memset stores it.
llvm::Value* emit_repeated_byte(Builder& builder, llvm::Value* byte, llvm::IntegerType* type);

/// The same value, with its origin hidden from LLVM's passes until reveal_hidden.
llvm::Value* emit_hidden(Builder& builder, llvm::Value* value);
void reveal_hidden(llvm::Module& module);

/// Inserts a copy of `original` whose operands are what `operand` makes of them.
llvm::Instruction* emit_copy(Builder& builder, const llvm::Instruction& original,
                             llvm::function_ref<llvm::Value*(llvm::Value*)> operand);

}  // namespace tandem::kernels::cpu
