// The part of the machine that the daemon has been given, by Slurm or by its cgroup.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/descriptor.hpp"

namespace tandem::daemon {

/// The least of the machine's memory, the limit of the daemon's cgroup, and what Slurm has allocated on this node.
std::uint64_t usable_memory_bytes();

/// Keeps the daemon to the processors and GPUs of the Slurm step that it runs in. Outside Slurm it does nothing.
class Allocation {
 public:
  /// Narrows the affinity mask if Slurm has not, so it must be constructed before any thread or process starts.
  Allocation();

  /// For LauncherSettings.
  [[nodiscard]] const std::vector<std::string>& gpu_variables() const { return gpu_variables_; }

 private:
  void keep_to_processors(std::uint32_t count);

  /// Tell other daemons on the node which processors this one has picked.
  std::vector<support::Descriptor> claims_;
  std::vector<std::string> gpu_variables_;
};

}  // namespace tandem::daemon
