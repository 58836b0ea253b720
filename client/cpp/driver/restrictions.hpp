// What a kernel cannot do, found when its source is compiled and reported at the user's line.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace llvm {
class Function;
class Instruction;
class Module;
}  // namespace llvm

namespace tandem::driver {

/// Throws that a kernel cannot do `what`. `path` has the calls that lead to an instruction, and that instruction. The
/// message gives the innermost line outside the standard library and SYCL's headers, and then those that lead to it.
[[noreturn]] void refuse_at(const std::vector<const llvm::Instruction*>& path, const std::string& what);

/// Leaves the standard library's functions that only throw undefined. The server makes a call to one a trap.
void drop_library_throws(llvm::Module& module);

/// The functions that `root` calls, directly or not, and itself. Throws if they recurse, call through a pointer, throw,
/// allocate, hold assembly, or use a variable that exists only on the host or a struct that devices lay out otherwise.
std::set<const llvm::Function*> checked_callees(const llvm::Function& root);

}  // namespace tandem::driver
