// Files that are built into the compiler, so that it needs none at run time and its build id covers them.
#pragma once

#include <string_view>

namespace tandem::kernels {

/// See archive.hpp.
std::string_view library_archive();

/// clang's opencl-c-base.h.
std::string_view opencl_base_header();

}  // namespace tandem::kernels
