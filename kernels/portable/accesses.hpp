// Where each memory access of a kernel in portable form may land.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace llvm {
class Function;
class Instruction;
class Value;
}  // namespace llvm

namespace tandem::kernels {

/// What a pointer may have been derived from.
struct Origins {
  /// Pointer arguments, by their offset in the argument block.
  std::set<std::uint64_t> arguments;
  /// Memory that no launch shares with another: private and local memory, constant tables and the argument block.
  bool own_memory = false;
  bool argument_block = false;
  /// Any global memory, as when the pointer was itself read from memory or made from an integer.
  bool unknown = false;
};

struct MemoryAccess {
  llvm::Instruction* instruction;
  llvm::Value* pointer;
  bool reads;
  bool writes;
  Origins origins;
};

/// In program order. An instruction has one entry for each pointer that it goes through, so a copy has two.
std::vector<MemoryAccess> memory_accesses(llvm::Function& kernel);

/// How many bytes it touches from its pointer on, as an integer value. Null if that is not known.
llvm::Value* access_length(const MemoryAccess& access);

/// For messages: the size of the elements that its index in the source most likely counts.
std::uint32_t element_bytes(const MemoryAccess& access);

/// An instruction, and the parts of memory to which it keeps. Parts are known by name.
struct ConfinedAccess {
  llvm::Instruction* instruction;
  std::set<std::string> parts;
};

/// Records as alias scopes that instructions with no part in common do not depend on each other. Those not listed,
/// barriers among them, still depend on all.
void mark_independent(const std::vector<ConfinedAccess>& accesses);

}  // namespace tandem::kernels
