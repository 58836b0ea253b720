#include "kernels/cpu/tables.hpp"

#include <llvm/Analysis/SimplifyQuery.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "kernels/cpu/access_groups.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/shuffles.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr unsigned page_bytes = 4096;
constexpr unsigned word_bytes = 4;
constexpr unsigned max_table_bytes = 1024;
/// AVX-512 picks words from two registers at once, and AVX2 from one.
constexpr unsigned avx512_part_bytes = 128;
constexpr unsigned avx2_part_bytes = 32;

unsigned words_per_register(const Table& table) { return table.part_bytes == avx512_part_bytes ? 16 : 8; }

/// The one operand that differs between lanes.
Use* differing_operand(Instruction& step, const Shapes& shapes) {
  const auto differs = [&](const Use& operand) { return !shapes.of(operand).same_in_row(); };
  return count_if(step.operands(), differs) == 1 ? find_if(step.operands(), differs) : nullptr;
}

/// Goes from an address to the index in it that differs. Returns false if there is no one such index.
bool find_index(Table& table, const Shapes& shapes) {
  while (auto* address = dyn_cast<GetElementPtrInst>(table.index)) {
    const Use* operand = differing_operand(*address, shapes);
    if (operand == nullptr) {
      return false;
    }
    table.steps.push_back(address);
    table.index = *operand;
    if (operand->getOperandNo() > 0) {
      table.index_bytes = std::next(gep_type_begin(address), operand->getOperandNo() - 1)
                              .getSequentialElementStride(address->getDataLayout());
    }
  }
  return table.index->getType()->isIntegerTy(64) && table.index_bytes > 0 && table.index_bytes <= max_table_bytes;
}

/// Looks through what all lanes add to the index, as for one row of a larger array.
void skip_shared_offsets(Table& table, const Shapes& shapes) {
  using namespace PatternMatch;
  for (;;) {
    const bool adds =
        match(table.index, m_SExtLike(m_Value())) || match(table.index, m_NSWAddLike(m_Value(), m_Value()));
    const Use* operand = adds ? differing_operand(*cast<Instruction>(table.index), shapes) : nullptr;
    if (operand == nullptr || operand->get()->getType()->getIntegerBitWidth() < 32) {
      return;
    }
    table.steps.push_back(cast<Instruction>(std::exchange(table.index, *operand)));
  }
}

/// How far into the array the load can reach. The largest number if that is unknown, or if it may straddle two words.
std::uint64_t reach_of(const Table& table) {
  const DataLayout& layout = table.load->getDataLayout();
  const std::uint64_t bytes = access_bytes(*table.load);
  const KnownBits index = computeKnownBits(table.index, layout);
  if (index.countMinTrailingZeros() + countr_zero(table.index_bytes) < Log2_64(bytes)) {
    return UINT64_MAX;
  }
  const std::uint64_t reach = (index.getMaxValue().getLimitedValue(UINT32_MAX) * table.index_bytes) + bytes;
  const Instruction* address = table.steps.front();
  const auto* array = dyn_cast<GlobalVariable>(address->getOperand(0));
  const bool spans_array =
      array != nullptr && address->getNumOperands() == 2 && all_of(drop_begin(table.steps), IsaPred<CastInst>);
  return spans_array ? std::min<std::uint64_t>(reach, layout.getTypeAllocSize(array->getValueType())) : reach;
}

/// The address for an index of 0, which need not be one that the kernel could use.
Value* emit_start(TileValues& values, const Table& table, unsigned row) {
  Builder& builder = values.builder;
  Value* start = builder.getInt64(0);
  for (Instruction* step : reverse(table.steps)) {
    if (isa<GetElementPtrInst>(step)) {
      start = emit_copy(builder, *step, [&](Value* operand) {
        return values.shapes.of(operand).same_in_row() ? values.first_lane(operand, row) : start;
      });
      cast<Instruction>(start)->dropPoisonGeneratingFlags();
    } else if (isa<BinaryOperator>(step)) {
      Value* shared = step->getOperand(values.shapes.of(step->getOperand(0)).same_in_row() ? 0 : 1);
      start = builder.CreateAdd(start, builder.CreateSExt(values.first_lane(shared, row), start->getType()));
    }
  }
  return start;
}

ValueList permute(TileValues& values, const Table& table, unsigned row, Value* start) {
  Builder& builder = values.builder;
  // LLVM may assume that nothing is read past the end of a variable.
  if (start->getType()->getPointerAddressSpace() != address_space::local) {
    start = emit_hidden(builder, start);
  }
  const unsigned length = words_per_register(table);
  ValueList registers;
  for (unsigned offset = 0; offset < table.bytes(); offset += length * word_bytes) {
    registers.push_back(builder.CreateAlignedLoad(FixedVectorType::get(builder.getInt32Ty(), length),
                                                  builder.CreatePtrAdd(start, builder.getInt64(offset)), Align(1)));
  }
  const unsigned bytes = access_bytes(*table.load);
  Type* words = values.vector_type(builder.getInt32Ty());
  ValueList results;
  for (unsigned part = 0; part < values.tile.parts; ++part) {
    Value* index = builder.CreateSExtOrTrunc(values.vector(table.index, {row, part}), words);
    Value* offset = builder.CreateMul(index, ConstantInt::get(words, table.index_bytes));
    Value* positions = table.index_bytes == word_bytes ? index : builder.CreateLShr(offset, 2);
    Value* word = emit_by_registers(builder, {builder.CreateFreeze(positions)}, length, [&](const ValueList& some) {
      return pick_words(builder, registers, some.front());
    });
    if (bytes < word_bytes) {
      word = builder.CreateLShr(word, builder.CreateShl(builder.CreateAnd(offset, word_bytes - 1), 3));
    }
    results.push_back(builder.CreateBitCast(builder.CreateTrunc(word, words->getWithNewBitWidth(bytes * 8)),
                                            values.vector_type(table.load->getType())));
  }
  return results;
}

}  // namespace

std::optional<Table> as_table(const Instruction& access, const Shapes& shapes, unsigned lanes,
                              const Processor& processor) {
  if (!isa<LoadInst>(access) || access_bytes(access) > word_bytes || !processor.has_gather) {
    return std::nullopt;
  }
  Table table{&access, {}, access.getOperand(0), 0, processor.has_avx512 ? avx512_part_bytes : avx2_part_bytes};
  if (!find_index(table, shapes)) {
    return std::nullopt;
  }
  skip_shared_offsets(table, shapes);
  const std::uint64_t reach = reach_of(table);
  if (reach == 0 || reach > max_table_bytes) {
    return std::nullopt;
  }
  table.parts = PowerOf2Ceil(divideCeil(reach, table.part_bytes));
  return 2 * table.parts <= std::min(lanes, words_per_register(table)) ? std::optional(table) : std::nullopt;
}

ValueList emit_look_up(TileValues& values, const Table& table, unsigned row, Value* active,
                       function_ref<ValueList()> gather) {
  Builder& builder = values.builder;
  Value* start = emit_start(values, table, row);
  Value* in_page = builder.CreateAnd(builder.CreatePtrToInt(start, builder.getInt64Ty()), page_bytes - 1);
  Value* fits = builder.CreateICmpULE(in_page, builder.getInt64(page_bytes - table.bytes()));
  return emit_choice(
      builder, builder.CreateFreeze(builder.CreateLogicalAnd(active, fits)), Odds::likely,
      [&] { return permute(values, table, row, start); }, gather);
}

void align_tables(Module& module) {
  for (GlobalVariable& variable : module.globals()) {
    const std::uint64_t bytes = module.getDataLayout().getTypeAllocSize(variable.getValueType());
    if (variable.isConstant() && bytes <= max_table_bytes) {
      const Align whole(std::max<std::uint64_t>(PowerOf2Ceil(bytes), avx512_part_bytes));
      variable.setAlignment(std::max(variable.getAlign().valueOrOne(), whole));
    }
  }
}

}  // namespace tandem::kernels::cpu
