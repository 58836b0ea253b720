#include "kernels/cpu/shuffles.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "kernels/cpu/processor.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

unsigned length_of(const Value* vector) { return cast<FixedVectorType>(vector->getType())->getNumElements(); }

/// Halving takes n log n shuffles for n fields. Left to itself, LLVM would merge the stages and then need n squared.
Value* end_stage(Builder& builder, Value* vector) {
  const unsigned bits = vector->getType()->getScalarSizeInBits();
  if (bits < 32) {
    return vector;
  }
  Type* real = vector->getType()->getWithNewType(bits == 32 ? builder.getFloatTy() : builder.getDoubleTy());
  return builder.CreateBitCast(builder.CreateArithmeticFence(builder.CreateBitCast(vector, real), real),
                               vector->getType());
}

}  // namespace

Value* interleave(Builder& builder, ArrayRef<Value*> fields) {
  if (fields.size() == 1) {
    return fields.front();
  }
  if (fields.size() % 2 != 0 || fields.size() == 2) {
    return builder.CreateShuffleVector(concatenateVectors(builder, fields),
                                       createInterleaveMask(length_of(fields.front()), fields.size()));
  }
  std::array<ValueList, 2> by_parity;
  for (auto [index, field] : enumerate(fields)) {
    by_parity[index % 2].push_back(field);
  }
  Value* even = end_stage(builder, interleave(builder, by_parity[0]));
  return interleave(builder, {even, end_stage(builder, interleave(builder, by_parity[1]))});
}

ValueList deinterleave(Builder& builder, Value* wide, unsigned field_count) {
  if (field_count == 1) {
    return {wide};
  }
  // A load may stop short of the last lane's unwanted fields.
  const unsigned lanes = divideCeil(length_of(wide), field_count);
  ValueList fields(field_count);
  if (field_count % 2 != 0 || field_count == 2) {
    for (unsigned field = 0; field < field_count; ++field) {
      fields[field] = builder.CreateShuffleVector(wide, createStrideMask(field, field_count, lanes));
    }
    return fields;
  }
  for (unsigned parity = 0; parity < 2; ++parity) {
    Value* half =
        end_stage(builder, builder.CreateShuffleVector(wide, createStrideMask(parity, 2, lanes * field_count / 2)));
    for (auto [index, field] : enumerate(deinterleave(builder, half, field_count / 2))) {
      fields[(2 * index) + parity] = field;
    }
  }
  return fields;
}

ValueList slice(Builder& builder, Value* wide, unsigned count) {
  const unsigned length = length_of(wide) / count;
  return ValueList(map_range(seq(count), [&](unsigned index) {
    return builder.CreateShuffleVector(wide, createSequentialMask(index * length, length, 0));
  }));
}

Value* emit_by_registers(Builder& builder, const ValueList& operands, unsigned length,
                         function_ref<Value*(ValueList)> operation) {
  if (Type* type = operands.front()->getType(); !type->isVectorTy()) {
    const auto in_first_lane = [&](Value* operand) {
      return builder.CreateInsertElement(FixedVectorType::get(type, length), operand, std::uint64_t{0});
    };
    return builder.CreateExtractElement(operation(ValueList(map_range(operands, in_first_lane))), std::uint64_t{0});
  }
  const unsigned total = length_of(operands.front());
  ValueList results;
  for (unsigned first = 0; first < total; first += length) {
    const unsigned used = std::min(length, total - first);
    results.push_back(operation(ValueList(map_range(operands, [&](Value* operand) {
      return builder.CreateShuffleVector(operand, createSequentialMask(first, used, length - used));
    }))));
  }
  return builder.CreateShuffleVector(results.size() == 1 ? results.front() : concatenateVectors(builder, results),
                                     createSequentialMask(0, total, 0));
}

Value* pick_words(Builder& builder, ArrayRef<Value*> registers, Value* positions) {
  if (registers.size() == 1) {
    return builder.CreateIntrinsic(Intrinsic::x86_avx2_permd, {registers[0], positions});
  }
  if (registers.size() == 2 && length_of(positions) == 16) {
    return builder.CreateIntrinsic(Intrinsic::x86_avx512_vpermi2var_d_512, {registers[0], positions, registers[1]});
  }
  const std::size_t half = registers.size() / 2;
  Value* lower = pick_words(builder, registers.take_front(half), positions);
  Value* upper = pick_words(builder, registers.drop_front(half), positions);
  return builder.CreateSelect(builder.CreateIsNull(builder.CreateAnd(positions, half * length_of(positions))), lower,
                              upper);
}

Value* permute(Builder& builder, Value* elements, Value* sources, const Processor& processor) {
  const unsigned count = length_of(elements);
  if (!processor.has_gather) {
    Value* result = elements;
    for (unsigned lane = 0; lane < count; ++lane) {
      result = builder.CreateInsertElement(
          result, builder.CreateExtractElement(elements, builder.CreateExtractElement(sources, lane)), lane);
    }
    return result;
  }
  if (elements->getType()->getScalarSizeInBits() == 64) {
    Value* low = builder.CreateShl(sources, 1);
    Value* words = builder.CreateBitCast(elements, FixedVectorType::get(builder.getInt32Ty(), 2 * count));
    return builder.CreateBitCast(
        permute(builder, words, interleave(builder, {low, builder.CreateOr(low, 1)}), processor), elements->getType());
  }
  const unsigned length = processor.has_avx512 && count >= 16 ? 16 : 8;
  const unsigned padded = std::max(count, length == 16 ? 2 * length : length);
  const ValueList registers = slice(
      builder, builder.CreateShuffleVector(elements, createSequentialMask(0, count, padded - count)), padded / length);
  return emit_by_registers(builder, {sources}, length,
                           [&](const ValueList& some) { return pick_words(builder, registers, some.front()); });
}

}  // namespace tandem::kernels::cpu
