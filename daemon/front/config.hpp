#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {

/// The config file's settings; docs/daemon.md describes them. A new Config holds the defaults.
struct Config {
  Config();

  std::chrono::seconds lease{600};
  std::chrono::seconds kernel_time_limit{3600};
  std::uint64_t job_memory_bytes;
  std::uint32_t max_jobs = 256;
  std::string front_user;
  std::string worker_user;
  DeviceOptions devices;
};

/// Both throw std::runtime_error, as "FILE:LINE: what is wrong".
Config read_config(const std::filesystem::path& file);
Config parse_config(std::string_view text, const std::string& file_name);

}  // namespace tandem::daemon
