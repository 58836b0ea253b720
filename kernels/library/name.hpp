#pragma once

#include <string>
#include <string_view>

namespace tandem::kernels {

/// What the device library calls a symbol: "vload4(unsigned long, float AS1*)". Compilers disagree on how to mangle
/// qualifiers, and no two built-ins differ by those alone, so they are left out. A C name stays as it is.
std::string library_name(std::string_view symbol);

}  // namespace tandem::kernels
