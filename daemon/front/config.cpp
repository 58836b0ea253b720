#include "daemon/front/config.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "daemon/front/log.hpp"
#include "support/files.hpp"

namespace tandem::daemon {
namespace {

constexpr std::uintmax_t max_file_bytes = std::uintmax_t{1} << 20;
constexpr std::int64_t year_in_seconds = std::int64_t{365} * 24 * 3600;

[[noreturn]] void reject(const toml::source_region& where, std::string_view problem) {
  throw std::runtime_error(fmt::format("{}:{}: {}", *where.path, where.begin.line, problem));
}

/// Reads and checks the keys of one table.
class TableReader {
 public:
  explicit TableReader(const toml::table& table) : table_(table) {}

  std::int64_t number(std::string_view key, std::int64_t otherwise, std::int64_t least, std::int64_t most) {
    const toml::node* node = find(key);
    if (node == nullptr) {
      return otherwise;
    }
    const auto value = node->value_exact<std::int64_t>();
    if (!value || *value < least || *value > most) {
      reject(node->source(), fmt::format("{} must be a whole number from {} to {}", key, least, most));
    }
    return *value;
  }

  bool flag(std::string_view key, bool otherwise) {
    const toml::node* node = find(key);
    if (node != nullptr && !node->is_boolean()) {
      reject(node->source(), fmt::format("{} must be true or false", key));
    }
    return node != nullptr ? node->as_boolean()->get() : otherwise;
  }

  std::string text(std::string_view key, const std::string& otherwise) {
    const toml::node* node = find(key);
    if (node != nullptr && !node->is_string()) {
      reject(node->source(), fmt::format("{} must be a string in quotes", key));
    }
    return node != nullptr ? node->as_string()->get() : otherwise;
  }

  void libraries(std::string_view key, google::protobuf::RepeatedPtrField<std::string>& names) {
    const toml::node* node = find(key);
    if (node == nullptr) {
      return;
    }
    const std::string rule = fmt::format("{} must be a list of file names or absolute paths, each in quotes", key);
    if (!node->is_array()) {
      reject(node->source(), rule);
    }
    names.Clear();
    for (const toml::node& element : *node->as_array()) {
      std::string name = element.value_exact<std::string>().value_or("");
      if (name.empty() || (name.front() != '/' && name.find('/') != std::string::npos)) {
        reject(element.source(), rule);
      }
      names.Add(std::move(name));
    }
  }

  const toml::table* table(std::string_view key) {
    const toml::node* node = find(key);
    if (node != nullptr && !node->is_table()) {
      reject(node->source(), fmt::format("{0} must be a table: [{0}]", key));
    }
    return node != nullptr ? node->as_table() : nullptr;
  }

  /// Call last: rejects any key that was not asked for.
  void finish(std::string_view place) const {
    for (const auto& [key, value] : table_) {
      if (std::find(known_.begin(), known_.end(), key.str()) == known_.end()) {
        reject(key.source(), fmt::format("unknown key \"{}\"; the keys {} are {}", printable(key.str()), place,
                                         fmt::join(known_, ", ")));
      }
    }
  }

 private:
  const toml::node* find(std::string_view key) {
    known_.push_back(key);
    return table_.get(key);
  }

  const toml::table& table_;
  std::vector<std::string_view> known_;
};

void read_devices(const toml::table& table, DeviceOptions& devices) {
  TableReader reader(table);
  reader.libraries("hip_libraries", *devices.mutable_hip_libraries());
  reader.libraries("cuda_libraries", *devices.mutable_cuda_libraries());
  devices.set_test_devices(reader.number("test_devices", devices.test_devices(), 0, 16));
  devices.set_cpu_architecture(reader.text("cpu_architecture", devices.cpu_architecture()));
  devices.set_cpu_unvectorised(reader.flag("cpu_unvectorised", devices.cpu_unvectorised()));
  devices.set_eager_plans(reader.flag("eager_plans", devices.eager_plans()));
  reader.finish("under [devices]");
}

toml::table parse_toml(std::string_view text, const std::string& file_name) {
  try {
    return toml::parse(text, file_name);
  } catch (const toml::parse_error& error) {
    throw std::runtime_error(fmt::format("{}:{}: {}", file_name, error.source().begin.line, error.description()));
  }
}

}  // namespace

Config::Config() : job_memory_bytes(static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE)) {
  for (const char* library :
       {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"}) {
    devices.add_hip_libraries(library);
  }
  devices.add_cuda_libraries("libcuda.so.1");
}

Config read_config(const std::filesystem::path& file) {
  if (std::error_code unknown; std::filesystem::file_size(file, unknown) > max_file_bytes && !unknown) {
    throw std::runtime_error(fmt::format("{}: a config file may have at most {} bytes", file.string(), max_file_bytes));
  }
  return parse_config(support::read_file(file), file);
}

Config parse_config(std::string_view text, const std::string& file_name) {
  const toml::table root = parse_toml(text, file_name);
  TableReader reader(root);
  const auto seconds = [&](std::string_view key, std::chrono::seconds otherwise) {
    return std::chrono::seconds(reader.number(key, otherwise.count(), 1, year_in_seconds));
  };

  Config config;
  config.lease = seconds("lease_seconds", config.lease);
  config.kernel_time_limit = seconds("kernel_time_limit_seconds", config.kernel_time_limit);
  config.job_memory_bytes = reader.number("job_memory_mib", config.job_memory_bytes >> 20, 1, 1 << 26) << 20;
  config.max_jobs = reader.number("max_jobs", config.max_jobs, 1, 10000);
  config.front_user = reader.text("front_user", config.front_user);
  config.worker_user = reader.text("worker_user", config.worker_user);
  if (const toml::table* devices = reader.table("devices")) {
    read_devices(*devices, config.devices);
  }
  reader.finish("at the top");
  return config;
}

}  // namespace tandem::daemon
