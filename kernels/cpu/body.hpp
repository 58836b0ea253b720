// A body is the work of one work-item as an ordinary function: all that the built-ins gave comes in as parameters.
// Barrier regions and their vectorised forms have the same signature.
#pragma once

#include <cstdint>

namespace llvm {
class Argument;
class Function;
class Type;
class Value;
}  // namespace llvm

namespace tandem::kernels {
class Specialisation;
}

namespace tandem::kernels::cpu {

enum class Parameter : std::uint8_t {
  arguments,
  geometry,
  local_variables,  ///< The kernel's own.
  local_bytes,      ///< The launch's.
  slot_memory,      ///< Private arrays, and values that wait at a barrier. See SlotMemory.
  uniforms_in,      ///< Values that the whole group shares, as they were when the region began.
  uniforms_out,     ///< The same, for the next region.
  id_0,             ///< The local id if the kernel observes groups, else the global id less its offset.
  id_1,
  id_2,
  group_0,
  group_1,
  group_2,
  slot,  ///< Tells apart the work-items that are under way at once.
  slot_count,
  active_lanes,  ///< In a masked vector function, how many lanes hold work-items.
  count,
};

constexpr Parameter operator+(Parameter first, unsigned dimension) {
  return static_cast<Parameter>(static_cast<unsigned>(first) + dimension);
}

llvm::Argument* parameter(const llvm::Function& body, Parameter which);

/// An empty function with a body's signature and attributes.
llvm::Function* declare_like(llvm::Function& body, const char* name);

/// Hands out arrays with an element for each slot. The array at `offset` starts at byte `offset * slot_count`.
class SlotMemory {
 public:
  std::uint64_t reserve(std::uint64_t element_bytes, std::uint64_t alignment);
  [[nodiscard]] std::uint64_t bytes_per_slot() const { return bytes_; }

 private:
  std::uint64_t bytes_ = 0;
};

struct Body {
  llvm::Function* function;
  bool observes_groups;
  std::uint64_t local_variable_bytes;
};

/// Replaces the kernel by a body. Of the built-ins, only the collective ones remain.
Body make_body(llvm::Function& kernel, const Specialisation& promises);

}  // namespace tandem::kernels::cpu
