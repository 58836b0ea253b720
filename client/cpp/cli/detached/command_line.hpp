#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace tandem::client::cli {

/// jobs, submit, wait, logs, results, cancel and remove.
void define_job_commands(CLI::App& app);

}  // namespace tandem::client::cli
