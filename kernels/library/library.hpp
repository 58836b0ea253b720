// The device library: OpenCL's built-ins and C's maths, as portable IR.
#pragma once

#include <string_view>

namespace llvm {
class Module;
}

namespace tandem::kernels {

bool library_defines(std::string_view symbol);

/// Adds the library's definitions of what the module declares, and of all that those need.
void link_library(llvm::Module& module);

}  // namespace tandem::kernels
