// Loads or stores of neighbouring fields, as of a float4 or an RGB pixel, that one wide access and shuffles can serve.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <deque>

#include "kernels/cpu/shapes.hpp"

namespace tandem::kernels::cpu {

/// Accesses of one size in one block, whose addresses have one stride and lie within one stride of each other.
struct AccessGroup {
  /// By position within the stride, starting with the lowest address; null where no access is. The size of this list is
  /// the stride in elements.
  llvm::SmallVector<llvm::Instruction*, 4> fields;
  /// Where the whole group is done: the first load, or the last store.
  llvm::Instruction* leader;
};

class AccessGroups {
 public:
  AccessGroups(Flow& flow, const Shapes& shapes);

  /// Null unless the access has a short stride of several elements.
  [[nodiscard]] const AccessGroup* of(const llvm::Instruction* access) const { return group_of_.lookup(access); }

 private:
  std::deque<AccessGroup> groups_;
  llvm::DenseMap<const llvm::Instruction*, const AccessGroup*> group_of_;
};

/// A load or store that is neither atomic nor volatile, of a type that lies in a vector as it does in an array.
bool is_plain_access(const llvm::Instruction& instruction);

std::int64_t access_bytes(const llvm::Instruction& access);

}  // namespace tandem::kernels::cpu
