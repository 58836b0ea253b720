#pragma once

#include <functional>

#include "daemon/compiler/server.hpp"

namespace tandem::daemon {

/// The main function of both compiler programs: reads `CACHE_DIR [CACHE_BYTES SECONDS MEMORY_BYTES]`, calls `serve`,
/// and returns the exit status. The last two arguments limit one compile, and 0 keeps a default.
int run_compiler_program(int count, char** arguments, const std::function<void(CompilerSettings)>& serve);

}  // namespace tandem::daemon
