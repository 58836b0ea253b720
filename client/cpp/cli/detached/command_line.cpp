#include "client/cpp/cli/detached/command_line.hpp"

#include <CLI/CLI.hpp>

#include "client/cpp/cli/detached/following.hpp"
#include "client/cpp/cli/detached/listing.hpp"
#include "client/cpp/cli/detached/submit.hpp"

namespace tandem::client::cli {
namespace {

using Words = std::vector<std::string>;

/// A wrong word is a mistake in the command line, which has an exit status of its own.
std::string check_job(const std::string& word) {
  const std::string ids = word.substr(0, word.find('@'));
  const bool is_decimal =
      ids.find_first_of("123456789") == 0 && ids.find_first_not_of("0123456789-") == std::string::npos;
  return is_decimal ? "" : word + " is not a job's number";
}

CLI::Option* add_jobs(CLI::App& command, Words& words) {
  return command.add_option("ID", words, "As listed by `tandem jobs`, or a range of detached jobs such as 7-106")
      ->check(check_job);
}

void define_submit(CLI::App& app) {
  const auto options = std::make_shared<SubmitOptions>();
  CLI::App& command = *app.add_subcommand("submit", "Hand job files to the server, which runs them without you");
  command.callback([options] { submit(*options); });
  command.add_option("FILE", options->files, "Job files, in TOML")->required();
  add_set_option(command, options->settings);
  command.add_option("--only", options->only, "Submit just this member, as numbered by --dry-run")
      ->type_name("INDEX")
      ->allow_extra_args(false);
  command.add_option("--key", options->key, "Make no job twice, however often this command is given")
      ->type_name("TEXT");
  command.add_flag("--wait", options->wait, "Return once the jobs have ended");
  command.add_option("--out", options->out, "Wait, and store the results here")->type_name("FOLDER");
  command.add_flag("--overwrite", options->overwrite, "Replace files that hold something else");
  command.add_flag("--dry-run", options->dry_run, "Only check the files and list their members, with no server");
  command.add_flag("--json", options->as_json, "Print JSON");
}

void define_results(CLI::App& app) {
  const auto options = std::make_shared<CollectOptions>();
  CLI::App& command = *app.add_subcommand("results", "Download the results of detached jobs");
  command.callback([options] { collect_results(*options); });
  add_jobs(command, options->jobs)->required();
  command.add_option("--out", options->folder, "By default the working folder. Of several jobs, each gets one in it")
      ->type_name("FOLDER");
  command.add_option("--name", options->choice.names, "Only this result")->type_name("NAME")->allow_extra_args(false);
  command.add_flag("--wait", options->wait, "Wait for jobs that have not ended");
  command.add_flag("--overwrite", options->choice.overwrite, "Replace files that hold something else");
}

}  // namespace

void add_set_option(CLI::App& command, std::vector<std::string>& settings) {
  // CLI11 would take brackets in a value for a list of its own.
  command
      .add_option_function<std::string>(
          "--set", [&settings](const std::string& setting) { settings.push_back(setting); },
          "Give a parameter another value, or a list of them to sweep")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
}

void define_job_commands(CLI::App& app) {
  struct Given {
    Words jobs;
    std::string job;
    std::optional<std::uint32_t> timeout;
    bool all = false;
    bool as_json = false;
    bool follow = false;
  };
  const auto given = std::make_shared<Given>();

  CLI::App& jobs = *app.add_subcommand("jobs", "List the jobs that you may see, and what holds them up");
  jobs.callback([given] { list_jobs(given->jobs, given->all, given->as_json); });
  add_jobs(jobs, given->jobs)->description("Describe these detached jobs instead");
  jobs.add_flag("--all", given->all, "List every detached job, not just the newest");
  jobs.add_flag("--json", given->as_json, "Print JSON");

  define_submit(app);

  CLI::App& wait = *app.add_subcommand("wait", "Wait for detached jobs, and fail unless all succeed");
  wait.callback([given] { wait_for_jobs(given->jobs, std::optional<std::chrono::seconds>(given->timeout)); });
  add_jobs(wait, given->jobs)->required();
  wait.add_option("--timeout", given->timeout, "Give up after this long")->type_name("SECONDS");

  CLI::App& logs = *app.add_subcommand("logs", "Print what a detached job's kernels have printed");
  logs.callback([given] { print_log(given->job, given->follow); });
  logs.add_option("ID", given->job, "As listed by `tandem jobs`")->required()->check(check_job);
  logs.add_flag("-f,--follow", given->follow, "Go on until the job ends");

  define_results(app);

  add_jobs(*app.add_subcommand("cancel", "End jobs")->callback([given] { cancel_jobs(given->jobs); }), given->jobs)
      ->required();
  add_jobs(*app.add_subcommand("remove", "Forget detached jobs that have ended, and free their disk space")
                ->callback([given] { remove_jobs(given->jobs); }),
           given->jobs)
      ->required();
}

}  // namespace tandem::client::cli
