#include "client/cpp/core/platform/linux/slurm_step.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <numeric>
#include <thread>

#include "support/affinity.hpp"
#include "support/files.hpp"
#include "support/slurm.hpp"

namespace tandem::client {
namespace {

namespace fs = std::filesystem;
namespace slurm = support::slurm;
using namespace std::chrono_literals;

/// Slurm starts a node's tasks together, so one that is missing for this long has ended.
constexpr auto task_patience = 3s;

struct Process {
  std::map<std::string, std::string> environment;
  std::vector<std::uint32_t> processors;

  [[nodiscard]] std::string variable(const char* name) const {
    const auto found = environment.find(name);
    return found != environment.end() ? found->second : "";
  }
};

/// A batch script has no SLURM_STEP_ID.
std::string identity(const std::function<std::string(const char*)>& variable) {
  std::string text;
  for (const char* name :
       {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID", "SLURMD_NODENAME"}) {
    text += variable(name) + '/';
  }
  return text;
}

std::string identity_of(const Process& process) { return identity(std::bind_front(&Process::variable, &process)); }

std::map<pid_t, Process> own_processes() {
  std::map<pid_t, Process> processes;
  for (const fs::directory_entry& folder : fs::directory_iterator("/proc")) {
    const pid_t id = static_cast<pid_t>(std::strtol(folder.path().filename().c_str(), nullptr, 10));
    if (struct stat status{}; id <= 0 || stat(folder.path().c_str(), &status) != 0 || status.st_uid != geteuid()) {
      continue;
    }
    try {
      Process process{.environment = {}, .processors = support::processors_of(id)};
      for (const std::string& entry : slurm::entries_of(support::read_file(folder.path() / "environ"), '\0')) {
        const std::size_t sign = entry.find('=');
        process.environment.emplace(entry.substr(0, sign), entry.substr(sign + 1));
      }
      processes.emplace(id, std::move(process));
    } catch (const std::system_error&) {
      continue;  // It has ended, or keeps its environment to itself.
    }
  }
  return processes;
}

std::size_t tasks_on_node() {
  return std::max<std::size_t>(slurm::entries_of(slurm::variable("SLURM_GTIDS")).size(), 1);
}

/// They include mpirun and the batch script's shell, which have the processors that they divide among their ranks.
std::map<pid_t, Process> processes_of_step() {
  const std::string step = step_identity();
  const auto deadline = std::chrono::steady_clock::now() + task_patience;
  std::map<pid_t, Process> found;
  for (std::set<std::string> tasks{slurm::variable("SLURM_PROCID")};; std::this_thread::sleep_for(20ms)) {
    for (auto& [id, process] : own_processes()) {
      if (identity_of(process) == step) {
        tasks.insert(process.variable("SLURM_PROCID"));
        found[id] = std::move(process);
      }
    }
    if (tasks.size() >= tasks_on_node() || std::chrono::steady_clock::now() > deadline) {
      return found;
    }
  }
}

/// The GPUs that the variable names here or in any of the processes, numbers in their order.
std::vector<std::string> gpus_of(const std::map<pid_t, Process>& processes, const char* variable) {
  std::vector<std::string> gpus = slurm::entries_of(slurm::variable(variable));
  for (const auto& [id, process] : processes) {
    std::ranges::copy(slurm::entries_of(process.variable(variable)), std::back_inserter(gpus));
  }
  std::ranges::sort(gpus, {}, [](const std::string& gpu) { return std::pair(gpu.size(), gpu); });
  gpus.erase(std::unique(gpus.begin(), gpus.end()), gpus.end());
  return gpus;
}

const char* gpu_variable() { return slurm::leading_gpu_variable().value_or("SLURM_STEP_GPUS"); }

std::vector<std::uint32_t> processors_of_cpuset() {
  const std::vector<std::uint32_t> own = support::processors_of();
  std::vector<std::uint32_t> all(support::most_processors);
  std::iota(all.begin(), all.end(), 0);
  support::run_on(all);
  all = support::processors_of();
  support::run_on(own);
  return all;
}

}  // namespace

std::string step_identity() { return identity(slurm::variable); }

std::set<std::string> running_steps() {
  std::set<std::string> steps;
  for (const auto& [id, process] : own_processes()) {
    steps.insert(identity_of(process));
  }
  return steps;
}

// Each such task numbers its own GPUs from 0, so together they name fewer than the step has.
bool tasks_cannot_share_gpus() {
  const std::size_t count = slurm::number("SLURM_GPUS_ON_NODE");
  const std::size_t own = gpus_of({}, gpu_variable()).size();
  return tasks_on_node() > 1 && own > 0 && own < count && gpus_of(processes_of_step(), gpu_variable()).size() < count;
}

StepShare share_of_step() {
  const std::map<pid_t, Process> processes = processes_of_step();
  // A cpuset that is no larger than the step is the step's, even if its tasks are bound to only a part of it.
  StepShare share{.processors = processors_of_cpuset(), .variables = {}};
  if (share.processors.size() > slurm::number("SLURM_CPUS_ON_NODE")) {
    share.processors = support::processors_of();
    for (const auto& [id, process] : processes) {
      std::ranges::copy(process.processors, std::back_inserter(share.processors));
    }
  }
  const auto unite = [&](const char* variable) {
    if (const std::vector<std::string> gpus = gpus_of(processes, variable); !gpus.empty()) {
      share.variables.push_back(fmt::format("{}={}", variable, fmt::join(gpus, ",")));
    }
  };
  std::ranges::for_each(slurm::gpu_variables, unite);
  unite("SLURM_STEP_GPUS");
  return share;
}

StepShare share_of_task() {
  const std::size_t processors = std::max<std::size_t>(slurm::number("SLURM_CPUS_ON_NODE") / tasks_on_node(), 1);
  return {.processors = support::processors_of(), .variables = {fmt::format("SLURM_CPUS_ON_NODE={}", processors)}};
}

}  // namespace tandem::client
