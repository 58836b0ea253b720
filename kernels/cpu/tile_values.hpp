// What stands for each value of a body in its vector function.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "kernels/cpu/building.hpp"
#include "kernels/cpu/tile.hpp"

namespace tandem::kernels::cpu {

/// Which lanes are active: a vector of i1 for each place, row by row, or nothing if all are. Code under a mask runs
/// only if some lane is active, though perhaps none of a given vector or row.
using Mask = ValueList;

/// A value across a tile. Rows that cannot differ are kept once.
struct TileValue {
  /// For linear and likely shapes, the first lane of each row.
  ValueList first_lanes = {};
  /// For likely shapes, whether each row is in fact linear.
  ValueList holds = {};
  /// For varying shapes and likely phis, the vectors, row by row. Others are made where they are needed.
  ValueList vectors = {};
};

class TileValues {
 public:
  TileValues(Builder& builder, const Shapes& shapes, const Tile& tile) : builder(builder), shapes(shapes), tile(tile) {}

  void define(const llvm::Value* value, TileValue meaning) { values_[value] = std::move(meaning); }

  /// Makes the parameters of the function that is being built stand for those of `body` in the first work-item.
  void define_parameters(const llvm::Function& body);

  llvm::Value* first_lane(llvm::Value* value, unsigned row);
  llvm::Value* holds(llvm::Value* value, unsigned row);
  llvm::Value* vector(llvm::Value* value, Place place);

  /// Computes an instruction for which `works_lanewise` from the vectors of its operands.
  llvm::Value* compute_vector(llvm::Instruction& instruction, Place place);

  /// How many rows of the value are kept.
  [[nodiscard]] unsigned rows_of(const llvm::Value* value) const { return shapes.of(value).by_row ? tile.rows : 1; }
  [[nodiscard]] llvm::SmallVector<Place, 8> places(unsigned rows) const;
  /// A struct becomes a struct of vectors.
  [[nodiscard]] llvm::Type* vector_type(llvm::Type* scalar) const;

  /// The active lanes at `place` of a value with `rows` rows: one that all rows share is needed if any needs it.
  /// Null if all are active.
  llvm::Value* active(const Mask& mask, Place place, unsigned rows);
  llvm::Value* any_active_in_row(const Mask& mask, unsigned row, unsigned rows);
  llvm::Value* any(llvm::ArrayRef<llvm::Value*> vectors);
  llvm::Value* all(llvm::ArrayRef<llvm::Value*> vectors);

  Builder& builder;
  const Shapes& shapes;
  const Tile& tile;

 private:
  llvm::Value* spread(llvm::Value* first, std::int64_t stride, unsigned part);

  llvm::DenseMap<const llvm::Value*, TileValue> values_;
  /// Vectors of likely values, kept only while one request lasts, since the next may come from another branch.
  llvm::DenseMap<const llvm::Value*, llvm::Value*> made_on_demand_;
  unsigned demand_depth_ = 0;
};

/// Reads single lanes of one vector's values. It goes through the stack, which is faster than extracting them all.
class LaneReader {
 public:
  /// Only these values can be read.
  LaneReader(TileValues& values, Place place, llvm::ArrayRef<llvm::Value*> wanted);

  /// `index` has 64 bits.
  llvm::Value* read(llvm::Value* value, llvm::Value* index);

 private:
  void prepare(llvm::Value* value);
  bool follows_from_ids(const llvm::Value* value, unsigned& budget) const;

  TileValues& values_;
  Place place_;
  llvm::SmallDenseMap<const llvm::Value*, llvm::Value*> prepared_;
};

/// Whether one vector instruction, which cannot trap, does the instruction for all lanes.
bool works_lanewise(const llvm::Instruction& instruction, const Shapes& shapes);

}  // namespace tandem::kernels::cpu
