// What Slurm tells a task through its environment.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "support/environment.hpp"

namespace tandem::support::slurm {

/// Each lists the GPUs that a task may use, by number or UUID. A site's gres.conf says which of them are set.
inline constexpr std::array gpu_variables = {"ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                             "HIP_VISIBLE_DEVICES"};

/// Empty if it is not set.
inline std::string variable(const char* name) { return environment_variable(name).value_or(""); }

/// Whether this process runs on an allocated node. The shell that salloc opens on a login node has only the job's id.
inline bool in_step() { return !variable("SLURM_JOB_ID").empty() && !variable("SLURMD_NODENAME").empty(); }

/// 0 if it is not set. Throws if it is no whole number.
inline std::uint32_t number(const char* name) { return environment_number(name).value_or(0); }

inline std::vector<std::string> entries_of(const std::string& list, char separator = ',') {
  std::istringstream stream(list);
  std::vector<std::string> entries;
  for (std::string entry; std::getline(stream, entry, separator);) {
    entries.push_back(entry);
  }
  return entries;
}

/// The name of the first of `gpu_variables` that is set, if only to nothing.
inline std::optional<const char*> leading_gpu_variable() {
  for (const char* name : gpu_variables) {
    if (environment_entry(name)) {
      return name;
    }
  }
  return std::nullopt;
}

}  // namespace tandem::support::slurm
