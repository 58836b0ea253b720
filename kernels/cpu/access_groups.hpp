// Loads or stores of neighbouring fields, as of a float4 or an RGB pixel, that one wide access and shuffles can serve.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <deque>

#include "kernels/cpu/shapes.hpp"

namespace tandem::kernels::cpu {

inline constexpr unsigned max_run_fields = 4;

/// Accesses of one size in one block, at constant distances from each other.
struct AccessGroup {
  /// By position, starting with the lowest address; null where no access is.
  llvm::SmallVector<llvm::Instruction*, 4> fields;
  /// Where the whole group is done: the first load, or the last store.
  llvm::Instruction* leader;
  /// If set, the lanes' addresses are far apart or unknown, and the fields are a run without gaps that each lane moves
  /// at once. Otherwise the fields are as many as the stride has elements.
  bool is_run = false;
};

class AccessGroups {
 public:
  AccessGroups(Flow& flow, const Shapes& shapes);

  /// Null if the access is best done alone.
  [[nodiscard]] const AccessGroup* of(const llvm::Instruction* access) const { return group_of_.lookup(access); }

  /// Whether a load strides through memory from one round of its loop to the next, too far for the processor to
  /// foresee, and meets each address once.
  [[nodiscard]] bool walks_down_column(const llvm::Instruction* load) const { return column_walks_.contains(load); }

  /// Whether the access's group can do without shuffles. See elementwise.hpp.
  [[nodiscard]] bool is_elementwise(const llvm::Instruction* access) const { return elementwise_.contains(of(access)); }

 private:
  llvm::DenseSet<const AccessGroup*> elementwise_;
  llvm::DenseSet<const llvm::Instruction*> column_walks_;
  std::deque<AccessGroup> groups_;
  llvm::DenseMap<const llvm::Instruction*, const AccessGroup*> group_of_;
};

/// A load or store that is neither atomic nor volatile, of a type that lies in a vector as it does in an array.
bool is_plain_access(const llvm::Instruction& instruction);

std::int64_t access_bytes(const llvm::Instruction& access);

}  // namespace tandem::kernels::cpu
