// Cuts a body at its barriers into regions. A group runs one region for all its work-items, and then the next.
#pragma once

#include <cstdint>
#include <vector>

namespace llvm {
class Function;
}

namespace tandem::kernels::cpu {

class SlotMemory;

/// A body without barriers: all that can run from one barrier, or from the start, until the next.
struct Region {
  llvm::Function* function;
  /// The regions that can follow, by index. A work-item that reaches a barrier stores that index as the first 64 bits
  /// of Parameter::uniforms_out.
  std::vector<unsigned> successors = {};
  bool can_return = true;
};

struct Regions {
  /// The first is where the kernel starts, and follows no other.
  std::vector<Region> list;
  std::uint64_t uniform_bytes = sizeof(std::uint64_t);
};

/// Consumes a normalised body whose private arrays are in slot memory.
///
/// With `economise`, a value that lives across a barrier is recomputed if that is cheap and kept once if the whole
/// group shares it; otherwise each work-item keeps its own. As on GPUs, work-items that return early do not hold up a
/// barrier.
Regions split_at_barriers(llvm::Function& body, SlotMemory& memory, bool economise);

}  // namespace tandem::kernels::cpu
