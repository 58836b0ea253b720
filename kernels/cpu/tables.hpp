// Look-ups in a table so small that permuting all of it beats a gather.
#pragma once

#include "kernels/cpu/tile_values.hpp"

namespace tandem::kernels::cpu {

struct Processor;

/// A load whose lanes all read from the first `bytes` of one array.
struct Table {
  const llvm::Instruction* load;
  /// The steps from the load's address back to `index`. Each adds something that all lanes share.
  llvm::SmallVector<llvm::Instruction*, 4> steps;
  llvm::Value* index;
  std::uint64_t index_bytes;
  /// How many bytes one instruction picks from, and how many such parts there are: a power of two.
  unsigned part_bytes;
  unsigned parts = 0;

  [[nodiscard]] unsigned bytes() const { return part_bytes * parts; }
};

/// The table that a plain access with a varying address reads, if it is small enough for so many lanes.
std::optional<Table> as_table(const llvm::Instruction& access, const Shapes& shapes, unsigned lanes,
                              const Processor& processor);

/// Returns a vector for each part of the row. The array may be shorter than its indices allow, so it is read whole only
/// if it lies in one page and the row is `active`. Otherwise `gather` does the work.
ValueList emit_look_up(TileValues& values, const Table& table, unsigned row, llvm::Value* active,
                       llvm::function_ref<ValueList()> gather);

/// Keeps the program's own small tables from crossing a page.
void align_tables(llvm::Module& module);

}  // namespace tandem::kernels::cpu
