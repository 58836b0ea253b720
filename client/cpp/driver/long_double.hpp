// Devices have no x87 numbers. A kernel's structs may hold them, and its constants may be written as them.
#pragma once

#include <vector>

namespace llvm {
class Function;
}

namespace tandem::driver {

/// Rids the code that `roots` reach of `long double` values, where the host's result can be had without them:
///
/// - Constants are folded, through calls, variables and the host's maths library.
/// - One operation on two exact doubles is done in double, if it compares them or its result is narrowed at once. So
///   it is rounded once, where the host rounds twice. <random> needs this.
///
/// Throws at the user's line if any other is left. The code must not recurse. Functions that have no such value, and
/// call none that keeps one, stay as they are.
void remove_long_double(const std::vector<llvm::Function*>& roots);

}  // namespace tandem::driver
