#pragma once

#include <string>

namespace tandem::daemon {

/// A hash of all but the request that decides what this process compiles: the processor, and the build ids of the
/// program, which holds the device library, and of its shared libraries.
std::string compiler_identity();

}  // namespace tandem::daemon
