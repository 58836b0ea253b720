// clang's device target has types of its own, and no option changes that: a `long double` has 8 bytes, and a `long` has
// 8 even for Windows. Kernels would misread the host's structs. So the pass runs from clang's library, with the host's.
#pragma once

#include <filesystem>

#include "client/cpp/driver/command_line.hpp"

namespace tandem::driver {

/// Does what the program `clang` would with these arguments, but with the host's sizes and layouts. Errors go to
/// standard error. Like that program it frees nothing and may exit, so give it a process of its own.
bool run_device_pass(const std::filesystem::path& clang, const Words& arguments);

}  // namespace tandem::driver
