// What differs when the host code is for Windows, with MinGW-w64.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "client/cpp/driver/command_line.hpp"

namespace llvm {
class Module;
}

namespace tandem::driver {

/// For each step but the device pass. They come first, so that the user's can override them.
Words flags_for_windows();
/// Those that link the SYCL library of the installation at `root`.
Words library_for_windows(const std::filesystem::path& root);

/// Runs the device pass as `clang` would, but with Windows' sizes and layouts, and returns its errors if it fails.
///
/// clang's device target has Linux's types whatever the host, and no option changes that. Kernels would take a `long`
/// for 64 bits, and MinGW's headers would not even parse. So the pass runs in this process, where it can be adjusted.
std::optional<std::string> try_device_pass_for_windows(const std::string& clang, const Words& arguments);

/// Turns calls into Windows' C library into those that the server supplies.
void translate_windows_calls(llvm::Module& module);

}  // namespace tandem::driver
