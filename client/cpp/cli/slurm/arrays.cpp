#include "client/cpp/cli/slurm/arrays.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <regex>

#include "support/error.hpp"
#include "support/slurm.hpp"

namespace tandem::client::cli {
namespace {

constexpr int command_not_found = 127;

std::string replaced(std::string_view text, char letter, std::string_view by) {
  std::string result;
  for (const char each : text) {
    result += each == letter ? by : std::string_view(&each, 1);
  }
  return result;
}

/// The lines that it prints.
std::vector<std::string> ask(const std::vector<std::string>& command) {
  std::string line = "exec < /dev/null";
  for (const std::string& word : command) {
    line += ' ' + shell_word(word);
  }
  std::fflush(stdout);
  // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted.
  std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(line.c_str(), "re"), pclose);
  support::check_errno(pipe ? 0 : -1, "cannot run " + command.front());
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe.get())) != EOF;) {
    output += static_cast<char>(letter);
  }
  if (const int status = pclose(pipe.release()); status != 0) {
    throw std::runtime_error(WIFEXITED(status) && WEXITSTATUS(status) == command_not_found
                                 ? command.front() + " is not on PATH; without Slurm, use `tandem submit`"
                                 : command.front() + " failed");
  }
  return support::slurm::entries_of(output, '\n');
}

}  // namespace

std::string shell_word(std::string_view text) { return '\'' + replaced(text, '\'', R"('\'')") + '\''; }

std::size_t largest_array() {
  const std::regex limit(R"((?:^MaxArraySize *= *|max_array_tasks=)(\d{1,9}))");
  std::size_t least = SIZE_MAX;
  for (const std::string& line : ask({"scontrol", "show", "config"})) {
    if (std::smatch found; std::regex_search(line, found, limit)) {
      least = std::min<std::size_t>(least, std::stoul(found[1]));
    }
  }
  if (least == 0) {
    throw std::runtime_error("this cluster allows no job arrays; use `sbatch` with `tandem run tandem submit --out`");
  }
  return least;
}

void check_array_options(const std::vector<std::string>& options) {
  for (const std::string& option : options) {
    if (option.starts_with("-a") || option.starts_with("--array") || option.starts_with("--wrap")) {
      throw std::runtime_error(option + " would replace the sweep's own array; --per-task and --at-once shape it");
    }
  }
}

Array::Array(std::string name) : name_(std::move(name)) {
  if (!std::regex_match(name_, std::regex(R"(\d+(;.+)?)"))) {
    throw std::runtime_error(fmt::format("{:?} is not the id of a Slurm job", name_));
  }
}

Array Array::submit(const ArrayRequest& request) {
  // It would turn off the patterns, and there is no way to escape it.
  if (request.log_folder.string().find('\\') != std::string::npos) {
    throw std::runtime_error("Slurm cannot write logs to a path with a backslash: " + request.log_folder.string());
  }
  std::vector<std::string> command = {
      "sbatch",
      "--parsable",
      "--requeue",
      "--open-mode=append",
      "--job-name=tandem-sweep",
      fmt::format("--output={}/%A_%a.log", replaced(request.log_folder.string(), '%', "%%")),
      fmt::format("--array=0-{}{}", request.tasks - 1, request.at_once > 0 ? fmt::format("%{}", request.at_once) : "")};
  command.insert(command.end(), request.options.begin(), request.options.end());
  command.push_back(request.script);
  // A site's plug-in may print something first.
  const std::vector<std::string> lines = ask(command);
  if (lines.empty()) {
    throw std::runtime_error("sbatch submitted no job");
  }
  return Array(lines.back());
}

// Asking for the job itself would fail once Slurm has forgotten it, just as when Slurm is down.
std::size_t Array::tasks_left() const {
  std::vector<std::string> command = {"squeue",  "--noheader",  "--all",
                                      "--array", "--format=%F", fmt::format("--user={}", getuid())};
  if (name_ != id()) {
    command.push_back("--clusters=" + name_.substr(id().size() + 1));
  }
  return std::ranges::count(ask(command), id());
}

}  // namespace tandem::client::cli
