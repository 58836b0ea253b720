// What a kernel cannot do, found when its source is compiled and reported at the user's line.
#pragma once

#include <set>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::driver {

/// Leaves the standard library's functions that only throw undefined. The server makes a call to one a trap.
void drop_library_throws(llvm::Module& module);

/// The functions that `root` calls, directly or not, and itself. Throws if they recurse, call through a pointer, throw,
/// allocate, hold assembly or use a variable that exists only on the host.
std::set<const llvm::Function*> checked_callees(const llvm::Function& root);

}  // namespace tandem::driver
