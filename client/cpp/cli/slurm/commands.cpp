#include "client/cpp/cli/slurm/commands.hpp"

#include <CLI/CLI.hpp>

#include "client/cpp/cli/detached/command_line.hpp"
#include "client/cpp/cli/slurm/run.hpp"
#include "client/cpp/cli/slurm/sweep.hpp"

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

void define_sweep(CLI::App& app, const Words& sbatch_options) {
  const auto options = std::make_shared<SweepOptions>();
  options->sbatch_options = sbatch_options;
  CLI::App& command = *app.add_subcommand("sweep", "Run job files as a Slurm array, and gather their results");
  command.footer("Options after -- go to sbatch. Given again, the command submits only what has no results yet.");
  command.callback([options] { sweep(*options); });
  command.add_option("FILE", options->files, "Job files, in TOML")->required();
  command.add_option("--out", options->out, "Gets a folder for each member")->type_name("FOLDER")->required();
  add_set_option(command, options->settings);
  const CLI::Validator count = CLI::Range(1, 1'000'000).description("");
  command.add_option("--per-task", options->per_task, "How many members a task runs")->type_name("N")->check(count);
  command.add_option("--at-once", options->at_once, "The most tasks that run at a time")->type_name("N")->check(count);
  command.add_flag("--wait", options->wait, "Return once the array has ended, and fail unless all results are there");
}

}  // namespace

std::size_t define_slurm_commands(CLI::App& app, const Words& words) {
  const auto end = end_of_own(words);
  const Words passed_on(end != words.end() && *end == "--" ? end + 1 : end, words.end());
  define_run(app, passed_on);
  define_sweep(app, passed_on);
  return end - words.begin();
}

}  // namespace tandem::client::cli
