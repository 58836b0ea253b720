#pragma once

#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace tandem::client::cli {

/// --set NAME=VALUE, for a command that reads job files.
void add_set_option(CLI::App& command, std::vector<std::string>& settings);

/// jobs, submit, wait, logs, results, cancel and remove.
void define_job_commands(CLI::App& app);

}  // namespace tandem::client::cli
