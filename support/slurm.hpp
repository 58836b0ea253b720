// What Slurm tells a task through its environment.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace tandem::support::slurm {

/// Each lists the GPUs that a task may use, by number or UUID. A site's gres.conf says which of them are set.
inline constexpr std::array gpu_variables = {"ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                             "HIP_VISIBLE_DEVICES"};

/// Empty if it is not set.
inline std::string variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

/// Whether this process runs on an allocated node. The shell that salloc opens on a login node has only the job's id.
inline bool in_step() { return !variable("SLURM_JOB_ID").empty() && !variable("SLURMD_NODENAME").empty(); }

/// 0 if it is not set. Throws if it is no whole number.
inline std::uint32_t number(const char* name) {
  const std::string text = variable(name);
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
    throw std::runtime_error(std::string(name) + " is \"" + text + "\", and not a whole number as Slurm sets it");
  }
  return value;
}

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
    if (secure_getenv(name) != nullptr) {
      return name;
    }
  }
  return std::nullopt;
}

}  // namespace tandem::support::slurm
