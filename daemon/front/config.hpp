#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {

inline constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;
inline constexpr const char* default_group = "default";

/// One user's quotas, in the config file's units. 0 means no limit.
struct Limits {
  // The disk quota is for compiled code and for detached jobs.
  [[nodiscard]] std::uint64_t cache_bytes() const { return std::min(disk_mib * mebibyte / 4, 1024 * mebibyte); }
  [[nodiscard]] std::uint64_t stored_bytes() const { return disk_mib * mebibyte - cache_bytes(); }

  std::int64_t jobs = 0;
  std::int64_t memory_mib = 0;
  /// On each GPU.
  std::int64_t gpu_memory_mib = 0;
  std::int64_t disk_mib = 65536;
  std::int64_t job_seconds = 0;
  /// Here 0 forbids exclusive use to all but administrators.
  std::int64_t exclusive_seconds = 0;
};

/// What the config says of one user or group.
struct Rules {
  std::int64_t weight = 1;
  std::vector<std::pair<std::int64_t Limits::*, std::int64_t>> limits;
  /// A user's group, or the Unix group whose members make up a group.
  std::string group;
};

struct SiteCertificateFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  /// Empty for the roots that the system trusts.
  std::filesystem::path authority;
  std::string name;
};

/// The config file's settings; docs/daemon.md describes them. A new Config holds the defaults.
struct Config {
  Config();

  std::chrono::seconds lease{8 * 3600};
  std::chrono::seconds contested_lease{600};
  std::chrono::seconds kernel_time_limit{3600};
  std::chrono::seconds drain_time{60};
  std::uint32_t compile_seconds = 120;
  std::uint64_t compile_memory_bytes = 8192 * mebibyte;
  std::uint64_t job_memory_bytes;
  std::uint32_t max_jobs = 256;
  std::string front_user;
  std::string worker_user;

  std::string user_group;
  std::string admin_group;
  std::optional<SiteCertificateFiles> site_certificate;

  /// For all jobs together.
  std::uint64_t memory_bytes;
  std::uint64_t gpu_memory_bytes = UINT64_MAX;
  std::chrono::seconds half_life{24 * 3600};
  bool one_user_per_gpu = true;
  std::chrono::milliseconds gpu_slice{100};
  std::chrono::seconds gpu_yield_time{60};

  std::chrono::seconds keep_time{30 * 24 * 3600};
  std::uint32_t running_per_user;

  Limits limits;
  std::map<std::string, Rules> groups;
  std::map<std::string, Rules> users;

  DeviceOptions devices;
  std::chrono::milliseconds display_launch{4};
  std::uint64_t display_spare_bytes = 1024 * mebibyte;
  std::chrono::seconds self_test_time{60};
  std::chrono::seconds retest_time{10};

  /// The keys that the file sets and that only a restart can change: each one's value, as text, and its line.
  std::map<std::string, std::pair<std::string, std::uint32_t>> fixed;
};

// These throw std::runtime_error, as "FILE:LINE: what is wrong".
Config read_config(const std::filesystem::path& file);
Config parse_config(std::string_view text, const std::string& file_name);
void require_reloadable(const Config& running, const Config& next, const std::string& file_name);

/// The config in force, which a reload replaces as a whole. Thread-safe.
class CurrentConfig {
 public:
  explicit CurrentConfig(Config config) { set(std::move(config)); }

  [[nodiscard]] std::shared_ptr<const Config> get() const {
    const std::scoped_lock lock(mutex_);
    return config_;
  }
  std::shared_ptr<const Config> operator->() const { return get(); }

  void set(Config config) {
    const std::scoped_lock lock(mutex_);
    config_ = std::make_shared<const Config>(std::move(config));
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Config> config_;
};

}  // namespace tandem::daemon
