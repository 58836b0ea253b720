// Devices have no x87 numbers. A kernel's structs may hold them, and its constants may be written as them.
#pragma once

#include <string>
#include <string_view>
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

/// Then, for the text of that code: puts two integers, of the same size and alignment, in place of the `long double`
/// that is left in types and initial values. SPIR-V cannot even name it.
std::string without_long_double_types(std::string_view text);

/// What that text calls it.
inline constexpr std::string_view long_double_type = "x86_fp80";

}  // namespace tandem::driver
