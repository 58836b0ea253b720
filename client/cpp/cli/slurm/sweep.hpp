// `tandem sweep`. The folder of results is the only record of what is done, so the command can be given any number of
// times, and Slurm can run a task again at any point.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::client::cli {

struct SweepOptions {
  std::vector<std::string> files;
  /// NAME=VALUE.
  std::vector<std::string> settings;
  std::filesystem::path out;
  std::size_t per_task = 1;
  /// 0 for any number.
  std::size_t at_once = 0;
  bool wait = false;
  std::vector<std::string> sbatch_options;
};

/// Submits the members that have no results yet as one array. Throws std::runtime_error with the cause, and after
/// waiting, if any still has none.
void sweep(const SweepOptions& options);

}  // namespace tandem::client::cli
