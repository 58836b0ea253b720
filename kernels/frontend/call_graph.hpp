// What a kernel reaches, and making one function of it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace llvm {
class CallInst;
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

/// The calls that `caller` makes to an undefined function of that name, in program order.
std::vector<llvm::CallInst*> calls_to(llvm::Function& caller, std::string_view name);

/// What the local variables take when laid out one after another.
std::uint64_t static_local_bytes(const Reach& reach);

/// Throws, naming the function, for recursion, indirect calls, allocas of variable size and excessive size.
void check_inlinable(const Reach& reach);

/// Inlines every call to a defined function, after check_inlinable.
void inline_all_calls(llvm::Function& kernel);

}  // namespace tandem::kernels
