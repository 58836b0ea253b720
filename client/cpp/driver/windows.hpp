// What differs when the host code is for Windows, with MinGW-w64.
#pragma once

#include <filesystem>

#include "client/cpp/driver/command_line.hpp"

namespace llvm {
class Module;
}

namespace tandem::driver {

/// For each step but the device pass. They come first, so that the user's can override them.
Words flags_for_windows();
/// Likewise for the device pass.
Words device_flags_for_windows();
/// Those that link the SYCL library of the installation at `root`.
Words library_for_windows(const std::filesystem::path& root);

/// Turns calls into Windows' C library into those that the server supplies.
void translate_windows_calls(llvm::Module& module);

}  // namespace tandem::driver
