#pragma once

#include <string>
#include <vector>

namespace tandem::client::cli {

/// `tandem run`: runs a program with a server at hand, passes signals on to it, and ends this process as it ended. In a
/// Slurm step the server is always the step's own daemon. Call it before any thread starts.
[[noreturn]] void run_program(const std::vector<std::string>& command);

}  // namespace tandem::client::cli
