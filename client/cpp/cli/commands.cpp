#include "client/cpp/cli/commands.hpp"

#include <fmt/core.h>

#include <cmath>

#include "client/cpp/cli/administration.hpp"
#include "client/cpp/cli/json.hpp"
#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/progress.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace tandem::client::cli {
namespace {

namespace fs = std::filesystem;

constexpr mode_t owner_only = 0600;

const char* kind_name(v1::DeviceKind kind) {
  switch (kind) {
    case v1::DEVICE_KIND_CPU:
      return "cpu";
    case v1::DEVICE_KIND_GPU:
      return "gpu";
    case v1::DEVICE_KIND_NODE:
      return "node";
    default:
      return "other";
  }
}

std::string format_seconds(double seconds) { return format_duration(std::llround(seconds)); }

/// With what is unusual about it.
std::string state_of(const v1::JobInfo& job) {
  const char* priority = job.priority() == v1::PRIORITY_LOW    ? ",low"
                         : job.priority() == v1::PRIORITY_HIGH ? ",high"
                                                               : "";
  return job.state() + priority + (job.exclusive() ? ",exclusive" : "");
}

Row usage_row(const v1::Account& account) {
  return {account.name(),
          fmt::format("{}", account.weight()),
          std::to_string(account.jobs()),
          format_seconds(account.cpu_seconds()),
          format_seconds(account.gpu_seconds()),
          fmt::format("{:.1f}%", 100 * account.cpu_load()),
          fmt::format("{:.1f}%", 100 * account.gpu_load())};
}

}  // namespace

void list_devices(bool as_json) {
  Connection connection(choose_server());
  const v1::NodeInfo node = connection.describe();
  if (as_json) {
    print_json(connection.server(), {&node});
    return;
  }
  std::vector<Row> devices{{"DEVICE", "KIND", "NAME", "ARCHITECTURE", "UNITS", "MEMORY", "DRIVER"}};
  for (const v1::Device& device : node.devices()) {
    devices.push_back({std::to_string(device.index()), kind_name(device.kind()), device.name(), device.architecture(),
                       std::to_string(device.compute_units()), format_bytes(device.memory_bytes()), device.driver()});
  }
  fmt::print("{}\n{}",
             format_table({{"Server:", connection.server().description()},
                           {"Host:", fmt::format("{}, Tandem {}", node.host_name(), node.tandem_version())},
                           {"User:", node.user()}}),
             format_table(std::move(devices)));
}

void list_jobs(bool as_json) {
  Connection connection(choose_server());
  const v1::ListJobsResponse listing = connection.list_jobs();
  if (as_json) {
    print_json(connection.server(), {&listing});
    return;
  }
  std::vector<Row> jobs{{"JOB", "USER", "STATE", "AGE", "CPU", "GPU", "MEMORY", "KERNELS", "NAME"}};
  std::string reasons;
  for (const v1::JobInfo& job : listing.jobs()) {
    jobs.push_back({std::to_string(job.job()), job.user(), state_of(job), format_duration(job.age_seconds()),
                    format_seconds(job.cpu_seconds()), format_seconds(job.gpu_seconds()),
                    format_bytes(job.memory_bytes()), std::to_string(job.kernels_launched()), job.name()});
    if (!job.reason().empty()) {
      reasons += fmt::format("Job {}: {}\n", job.job(), printable(job.reason()));
    }
  }
  fmt::print("{}{}{}", format_table(std::move(jobs)), reasons.empty() ? "" : "\n", reasons);
}

void show_usage(bool as_json) {
  Administration node;
  const v1::UsageReport report = node.usage();
  if (as_json) {
    print_json(node.connection().server(), {&report});
    return;
  }
  std::vector<Row> groups{{"GROUP", "WEIGHT", "JOBS", "CPU", "GPU", "RECENT CPU", "RECENT GPU"}};
  std::vector<Row> users{{"USER", "WEIGHT", "JOBS", "CPU", "GPU", "RECENT CPU", "RECENT GPU", "GROUP"}};
  for (const v1::Account& group : report.groups()) {
    groups.push_back(usage_row(group));
  }
  for (const v1::Account& user : report.users()) {
    users.emplace_back(usage_row(user)).push_back(user.group());
  }
  fmt::print("{}\n{}\nRecent use is a part of the whole node, and halves every {}.\n", format_table(std::move(groups)),
             format_table(std::move(users)), format_seconds(report.half_life_seconds()));
}

void cancel_job(std::uint64_t job) {
  Connection(choose_server()).close_job(job);
  fmt::print("Cancelled job {}.\n", job);
}

void log_in(const fs::path& file) {
  const auto stored = stored_login_file();
  if (!stored) {
    throw std::runtime_error("there is nowhere to store the login: set HOME or XDG_CONFIG_HOME");
  }
  const v1::Profile profile = read_profile(file);
  const v1::NodeInfo node = Connection({.profile = profile, .reason = "named in " + file.string()}).describe();

  fs::create_directories(stored->parent_path());
  const std::string content = to_json(profile);
  if (const std::string earlier = fs::exists(*stored) ? support::read_file(*stored) : content; earlier != content) {
    const fs::path kept =
        stored->parent_path() / fmt::format("profile-{}.json", support::sha256(earlier).substr(0, 12));
    support::replace_file(kept, earlier, owner_only, true);
    fmt::print("Kept the earlier login as {}.\n", kept.string());
  }
  support::replace_file(*stored, content, owner_only, true);
  fmt::print("Logged in to {} as {}. To log out, remove {}.\n", profile.address(), printable(node.user()),
             stored->string());
  for (const char* variable : {"TANDEM_SERVER", "TANDEM_PROFILE"}) {
    if (environment_variable(variable)) {
      fmt::print("{} is set, and overrides this login.\n", variable);
    }
  }
}

}  // namespace tandem::client::cli
