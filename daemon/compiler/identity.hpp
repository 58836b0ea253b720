#pragma once

#include <filesystem>
#include <string>

namespace tandem::daemon {

/// A hash of all but the request that decides what `program` compiles: the processor, and the build ids of the program,
/// which holds the device library, and of LLVM and clang. Nothing is loaded to find it.
std::string compiler_identity(const std::filesystem::path& program);

}  // namespace tandem::daemon
