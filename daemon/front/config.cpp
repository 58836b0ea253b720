#include "daemon/front/config.hpp"

#include <sstream>

#include "daemon/front/allocation.hpp"
#include "daemon/front/identity/unix_accounts.hpp"
#include "support/affinity.hpp"
#include "support/files.hpp"
#include "support/table_reader.hpp"
#include "wire/names.hpp"

namespace tandem::daemon {
namespace {

using support::TableReader;

constexpr std::size_t max_file_bytes = mebibyte;
constexpr std::int64_t year_in_seconds = std::int64_t{365} * 24 * 3600;
constexpr std::int64_t most_mib = 1 << 26;
constexpr std::int64_t most_jobs = 10000;
constexpr std::int64_t most_running_per_user = 128;
constexpr std::int64_t most_weight = 1000;
constexpr std::string_view unix_group_rule = "a Unix group that exists";

struct LimitKey {
  std::string_view name;
  std::int64_t Limits::* field;
  std::int64_t least;
  std::int64_t most;
};
constexpr std::array limit_keys = {
    LimitKey{"jobs", &Limits::jobs, 0, most_jobs},
    LimitKey{"memory_mib", &Limits::memory_mib, 0, most_mib},
    LimitKey{"gpu_memory_mib", &Limits::gpu_memory_mib, 0, most_mib},
    LimitKey{"disk_mib", &Limits::disk_mib, 1, most_mib},
    LimitKey{"job_seconds", &Limits::job_seconds, 0, year_in_seconds},
    LimitKey{"exclusive_seconds", &Limits::exclusive_seconds, 0, year_in_seconds},
};

/// The accounts, the device probe and the launcher have used these before the daemon serves.
constexpr std::array fixed_keys = {
    "front_user",
    "worker_user",
    "tls.certificate",
    "tls.key",
    "tls.authority",
    "devices.hip_libraries",
    "devices.cuda_libraries",
    "devices.opencl_libraries",
    "devices.opencl_cpus",
    "devices.leave_out",
    "devices.reserved_cores",
    "devices.test_devices",
    "devices.cpu_architecture",
    "devices.cpu_unvectorised",
    "devices.eager_plans",
};

bool is_unix_group_or_empty(const std::string& name) { return name.empty() || unix_group_exists(name); }
bool is_absolute(const std::string& path) { return path.starts_with('/'); }
bool is_not_empty(const std::string& text) { return !text.empty(); }

void read_access(TableReader& reader, Config& config) {
  reader.text("user_group", config.user_group, unix_group_rule, is_unix_group_or_empty);
  reader.text("admin_group", config.admin_group, unix_group_rule, is_unix_group_or_empty);
}

void read_tls(TableReader& reader, Config& config) {
  SiteCertificateFiles files;
  reader.text("certificate", files.certificate, "an absolute path", is_absolute);
  reader.text("key", files.key, "an absolute path", is_absolute);
  reader.text("authority", files.authority, "an absolute path", is_absolute);
  reader.text("name", files.name, "a host name other than tandemd",
              [](const std::string& name) { return !name.empty() && name != "tandemd"; });
  if (!files.certificate.empty() && !files.key.empty() && !files.name.empty()) {
    config.site_certificate = files;
  } else if (!reader.table().empty()) {
    TableReader::reject(reader.table().source(), "[tls] needs all of certificate, key and name");
  }
}

void read_sharing(TableReader& reader, Config& config) {
  reader.number("memory_mib", config.memory_bytes, 1, most_mib, mebibyte);
  reader.number("gpu_memory_mib", config.gpu_memory_bytes, 1, most_mib, mebibyte);
  reader.number("half_life_seconds", config.half_life, 1, year_in_seconds);
  reader.flag("one_user_per_gpu", config.one_user_per_gpu);
  reader.number("gpu_slice_ms", config.gpu_slice, 5, 3'600'000);
  reader.number("gpu_yield_seconds", config.gpu_yield_time, 1, year_in_seconds);
}

void read_detached(TableReader& reader, Config& config) {
  reader.number("keep_seconds", config.keep_time, 1, 10 * year_in_seconds);
  reader.number("running_per_user", config.running_per_user, 1, most_running_per_user);
}

Rules read_rules(TableReader& reader) {
  Rules rules;
  reader.number("weight", rules.weight, 1, most_weight);
  for (const LimitKey& key : limit_keys) {
    if (std::int64_t value = 0; reader.number(key.name, value, key.least, key.most)) {
      rules.limits.emplace_back(key.field, value);
    }
  }
  return rules;
}

void read_shareholders(TableReader& root, Config& config) {
  root.section("limits", [&](TableReader& reader) {
    for (const LimitKey& key : limit_keys) {
      reader.number(key.name, config.limits.*key.field, key.least, key.most);
    }
  });
  root.sections("groups", [&](const toml::key& name, TableReader& reader) {
    if (!wire::is_name(name.str())) {
      TableReader::reject(name.source(), wire::name_rule);
    }
    Rules& rules = config.groups[std::string(name.str())] = read_rules(reader);
    reader.text("unix_group", rules.group, unix_group_rule, unix_group_exists);
  });
  root.sections("users", [&](const toml::key& name, TableReader& reader) {
    Rules& rules = config.users[std::string(name.str())] = read_rules(reader);
    reader.text("group", rules.group, "a group that has a table under [groups]",
                [&](const std::string& group) { return group == default_group || config.groups.contains(group); });
  });
}

void read_devices(TableReader& reader, Config& config) {
  DeviceOptions& devices = config.devices;
  const auto libraries = [&](std::string_view key, auto& names) {
    reader.list(key, names, "file names or absolute paths", [](const std::string& name) {
      return is_absolute(name) || (!name.empty() && name.find('/') == std::string::npos);
    });
  };
  const auto count = [&](std::string_view key, std::int64_t most) {
    std::uint32_t value = 0;
    reader.number(key, value, 0, most);
    return value;
  };
  const auto flag = [&](std::string_view key) {
    bool value = false;
    reader.flag(key, value);
    return value;
  };
  libraries("hip_libraries", *devices.mutable_hip_libraries());
  libraries("cuda_libraries", *devices.mutable_cuda_libraries());
  libraries("opencl_libraries", *devices.mutable_opencl_libraries());
  devices.set_opencl_cpus(flag("opencl_cpus"));
  reader.list("leave_out", *devices.mutable_leave_out(), "PCI addresses or parts of names", is_not_empty);
  devices.set_reserved_cores(count("reserved_cores", 8192));
  reader.number("display_launch_ms", config.display_launch, 1, 60'000);
  reader.number("display_spare_mib", config.display_spare_bytes, 0, most_mib, mebibyte);
  reader.number("self_test_seconds", config.self_test_time, 1, 3600);
  reader.number("retest_seconds", config.retest_time, 1, 24 * 3600);
  devices.set_test_devices(count("test_devices", 16));
  reader.text("cpu_architecture", *devices.mutable_cpu_architecture());
  devices.set_cpu_unvectorised(flag("cpu_unvectorised"));
  devices.set_eager_plans(flag("eager_plans"));
}

void read_top(TableReader& reader, Config& config) {
  reader.number("lease_seconds", config.lease, 1, year_in_seconds);
  reader.number("contested_lease_seconds", config.contested_lease, 1, year_in_seconds);
  reader.number("kernel_time_limit_seconds", config.kernel_time_limit, 1, year_in_seconds);
  reader.number("drain_seconds", config.drain_time, 0, year_in_seconds);
  reader.number("compile_seconds", config.compile_seconds, 1, 24 * 3600);
  reader.number("compile_memory_mib", config.compile_memory_bytes, 64, most_mib, mebibyte);
  reader.number("job_memory_mib", config.job_memory_bytes, 1, most_mib, mebibyte);
  reader.number("max_jobs", config.max_jobs, 1, most_jobs);
  reader.text("front_user", config.front_user);
  reader.text("worker_user", config.worker_user);
  reader.section("access", [&](TableReader& table) { read_access(table, config); });
  reader.section("tls", [&](TableReader& table) { read_tls(table, config); });
  reader.section("sharing", [&](TableReader& table) { read_sharing(table, config); });
  reader.section("detached", [&](TableReader& table) { read_detached(table, config); });
  read_shareholders(reader, config);
  reader.section("devices", [&](TableReader& table) { read_devices(table, config); });
}

void require_small(std::uintmax_t bytes, const std::string& file_name) {
  if (bytes > max_file_bytes) {
    throw std::runtime_error(fmt::format("{}: a config file may have at most {} bytes", file_name, max_file_bytes));
  }
}

}  // namespace

Config::Config()
    : job_memory_bytes(usable_memory_bytes()),
      memory_bytes(job_memory_bytes),
      running_per_user(std::max<std::size_t>(2, support::processors_of().size() / 8)) {
  for (const char* library :
       {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"}) {
    devices.add_hip_libraries(library);
  }
  devices.add_cuda_libraries("libcuda.so.1");
  devices.add_opencl_libraries("libRusticlOpenCL.so.1");
}

Config read_config(const std::filesystem::path& file) {
  std::error_code unknown;
  const std::uintmax_t bytes = std::filesystem::file_size(file, unknown);
  require_small(unknown ? 0 : bytes, file);
  return parse_config(support::read_file(file), file);
}

Config parse_config(std::string_view text, const std::string& file_name) {
  require_small(text.size(), file_name);
  const toml::table root = TableReader::parse(text, file_name);
  Config config;
  TableReader::read_all(root, "at the top", [&](TableReader& reader) { read_top(reader, config); });
  for (const char* key : fixed_keys) {
    if (const auto value = root.at_path(key)) {
      config.fixed[key] = {(std::ostringstream() << value).str(), value.node()->source().begin.line};
    }
  }
  return config;
}

void require_reloadable(const Config& running, const Config& next, const std::string& file_name) {
  for (const char* key : fixed_keys) {
    const auto before = running.fixed.find(key);
    const auto after = next.fixed.find(key);
    if (after == next.fixed.end()) {
      if (before != running.fixed.end()) {
        throw std::runtime_error(fmt::format("{}: removing {} takes a restart", file_name, key));
      }
    } else if (before == running.fixed.end() || before->second.first != after->second.first) {
      throw std::runtime_error(fmt::format("{}:{}: changing {} takes a restart", file_name, after->second.second, key));
    }
  }
}

}  // namespace tandem::daemon
