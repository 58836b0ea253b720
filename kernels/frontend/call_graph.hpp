// What a kernel reaches, and making one function of it.
#pragma once

#include <cstdint>
#include <vector>

namespace llvm {
class Function;
class GlobalVariable;
}  // namespace llvm

namespace tandem::kernels {

struct Reach {
  /// Declarations included. Without recursion, each comes after all that it calls.
  std::vector<llvm::Function*> functions;
  std::vector<llvm::GlobalVariable*> variables;
};

Reach reach_of(llvm::Function& kernel);

/// What the local variables take when laid out one after another.
std::uint64_t static_local_bytes(const Reach& reach);

/// Throws, naming the function, for recursion, indirect calls, allocas of variable size and excessive size.
void check_inlinable(const Reach& reach);

/// Inlines every call to a defined function, after check_inlinable.
void inline_all_calls(llvm::Function& kernel);

}  // namespace tandem::kernels
