#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace tandem::client::cli {

/// Adds `run` and `sweep`. They pass the end of the command line on to another program as it stands, so this returns
/// how many of its words `app` is to parse.
std::size_t define_slurm_commands(CLI::App& app, const std::vector<std::string>& words);

}  // namespace tandem::client::cli
