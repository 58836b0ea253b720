// What a trusted process does with a GPU between users, and after a failure.
#pragma once

#include <memory>

#include "daemon/devices/device.hpp"

namespace tandem::daemon {

class Pool;
class ProbedDevice;

/// One open GPU, or for the self-test also a test device. Each call waits for its work, and throws with the reason if
/// that fails.
class Upkeep {
 public:
  /// `pool` runs a test device's kernels.
  Upkeep(const ProbedDevice& probed, Pool& pool, Compiler& compiler);
  ~Upkeep();

  /// Overwrites local memory and registers, with more waves than the GPU holds at once that each take all that they can
  /// and stay a while. Nothing else may be running there.
  void scrub_compute_units();
  /// Takes all the memory that is free, zeroes it and frees it again. Other processes find none meanwhile.
  void scrub_free_memory();
  /// Checks transfers, arithmetic, local memory, barriers and atomics on every compute unit.
  void self_test();

 private:
  class Kernels;

  KernelLaunch launch_of(const std::string& kernel, std::uint64_t groups, std::uint64_t group_size);

  const ProbedDevice& probed_;
  std::unique_ptr<Kernels> kernels_;
  std::unique_ptr<Device> device_;
};

}  // namespace tandem::daemon
