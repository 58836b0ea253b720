#include "client/cpp/cli/commands.hpp"

#include <fmt/core.h>

#include <span>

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

/// The first, with the nodes of the others.
v1::Profile join_profiles(const std::vector<std::string>& files) {
  v1::Profile joined = read_profile(files.front());
  for (const std::string& file : std::span(files).subspan(1)) {
    v1::Profile other = read_profile(file);
    joined.mutable_other_nodes()->MergeFrom(std::exchange(*other.mutable_other_nodes(), {}));
    *joined.add_other_nodes() = std::move(other);
  }
  return parse_profile(to_json(joined), "the sum of the files");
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

void log_in(const std::vector<std::string>& files) {
  const auto stored = stored_login_file();
  if (!stored) {
    throw std::runtime_error("there is nowhere to store the login: set HOME or XDG_CONFIG_HOME");
  }
  const v1::Profile profile = join_profiles(files);
  const v1::NodeInfo node = Connection({.profile = profile, .reason = "named in " + files.front()}).describe();

  fs::create_directories(stored->parent_path());
  const std::string content = to_json(profile);
  if (const std::string earlier = fs::exists(*stored) ? support::read_file(*stored) : content; earlier != content) {
    const fs::path kept = stored->parent_path() / fmt::format("profile-{}.json", support::short_hash(earlier));
    support::replace_file(kept, earlier, owner_only, true);
    fmt::print("Kept the earlier login as {}.\n", kept.string());
  }
  support::replace_file(*stored, content, owner_only, true);
  fmt::print("Logged in to {} as {}. The login is stored in {}.\n", profile.address(), printable(node.user()),
             stored->string());
  for (const char* variable : {"TANDEM_SERVER", "TANDEM_PROFILE"}) {
    if (environment_variable(variable)) {
      fmt::print("{} is set, and overrides this login.\n", variable);
    }
  }
}

void log_out() {
  const auto stored = stored_login_file();
  fmt::print("{}\n",
             stored && fs::remove(*stored) ? "Logged out: removed " + stored->string() : "You were not logged in.");
}

}  // namespace tandem::client::cli
