#include "client/cpp/cli/slurm/commands.hpp"

#include <CLI/CLI.hpp>

#include "client/cpp/cli/slurm/run.hpp"

namespace tandem::client::cli {
namespace {

using Words = std::vector<std::string>;

/// Where Tandem's own words end: at "--", or for `run` at the program's name.
Words::const_iterator end_of_own(const Words& words) {
  if (words.size() < 2 || (words[1] != "run" && words[1] != "sweep")) {
    return words.end();
  }
  return std::find_if(words.begin() + 2, words.end(), [&](const std::string& word) {
    return word == "--" || (words[1] == "run" && !word.starts_with('-'));
  });
}

void define_run(CLI::App& app, const Words& command) {
  CLI::App& run = *app.add_subcommand("run", "Run a SYCL or OpenCL program, as under srun or sbatch");
  run.footer(
      "tandem run [--] PROGRAM [ARGUMENT...]\nIn a Slurm step, the tasks on a node share a daemon that has what the "
      "step has there.");
  run.callback([command] {
    if (command.empty()) {
      throw CLI::RequiredError("PROGRAM");
    }
    run_program(command);
  });
}

}  // namespace

int define_slurm_commands(CLI::App& app, std::span<char*> words) {
  const Words all(words.begin(), words.end());
  const auto end = end_of_own(all);
  const Words passed_on(end != all.end() && *end == "--" ? end + 1 : end, all.end());
  define_run(app, passed_on);
  return static_cast<int>(end - all.begin());
}

}  // namespace tandem::client::cli
