#include "client/cpp/cli/commands.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <array>

#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/connection.hpp"
#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/text.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace tandem::client::cli {
namespace {

namespace fs = std::filesystem;

constexpr mode_t owner_only = 0600;

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  std::string text = fmt::format("{} B", bytes);
  for (const char* unit : units) {
    if (value >= 1024) {
      value /= 1024;
      text = fmt::format("{:.1f} {}", value, unit);
    }
  }
  return text;
}

std::string format_age(std::uint64_t seconds) {
  return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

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

/// The answer's own fields, with `server` and `reason` beside them.
void print_json(const Server& server, const google::protobuf::Message& answer) {
  google::protobuf::Struct listing;
  if (const auto status = google::protobuf::util::JsonStringToMessage(to_json(answer), &listing); !status.ok()) {
    throw std::runtime_error(status.ToString());
  }
  (*listing.mutable_fields())["server"].set_string_value(as_utf8(server.address()));
  (*listing.mutable_fields())["reason"].set_string_value(as_utf8(server.reason));
  fmt::print("{}", to_json(listing));
}

}  // namespace

void list_devices(bool as_json) {
  Connection connection(choose_server());
  const v1::NodeInfo node = connection.describe();
  if (as_json) {
    print_json(connection.server(), node);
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
    print_json(connection.server(), listing);
    return;
  }
  std::vector<Row> jobs{{"JOB", "USER", "STATE", "AGE", "MEMORY", "KERNELS", "NAME"}};
  for (const v1::JobInfo& job : listing.jobs()) {
    jobs.push_back({std::to_string(job.job()), job.user(), job.state(), format_age(job.age_seconds()),
                    format_bytes(job.memory_bytes()), std::to_string(job.kernels_launched()), job.name()});
  }
  fmt::print("{}", format_table(std::move(jobs)));
}

void cancel_job(std::uint64_t job) {
  Connection(choose_server()).close_job(job);
  fmt::print("Cancelled job {}.\n", job);
}

void add_user(const std::string& name, const std::string& address, const fs::path& file) {
  Connection connection(choose_server());
  v1::AddUserRequest request;
  request.set_name(as_utf8(name));
  request.set_address(as_utf8(address));

  // The server shows a credential only once, so the file is claimed before one is asked for.
  const support::Descriptor claim(support::check_errno(
      open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, owner_only), "cannot create " + file.string()));
  v1::Profile profile;
  try {
    profile = connection.add_user(request);
    support::replace_file(file, to_json(profile), owner_only, true);
  } catch (...) {
    if (!profile.credential().empty()) {
      fmt::print(stderr, "tandem: the profile could not be saved, so it follows on standard output\n");
      fmt::print("{}", to_json(profile));
    }
    unlink(file.c_str());
    throw;
  }
  fmt::print(
      "Wrote the profile of {} at {} to {}.\nIt is a secret. Its owner runs `tandem login FILE` or sets "
      "TANDEM_PROFILE.\n",
      printable(profile.user()), printable(profile.address()), file.string());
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
