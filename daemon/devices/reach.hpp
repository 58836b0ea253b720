#pragma once

#include "daemon/devices/device.hpp"
#include "scheduler/footprint.hpp"
#include "scheduler/pattern.hpp"
#include "scheduler/reach.hpp"

namespace tandem::daemon {

/// The bytes that a launch's box may touch through each pointer argument.
class Reach {
 public:
  explicit Reach(const KernelLaunch& launch);

  /// All of `allocation`, the one that the pointer leads into, unless less is proven. May be empty.
  [[nodiscard]] scheduler::Range through(const kernels::PointerArgument& pointer, scheduler::Range allocation) const;

 private:
  const KernelLaunch& launch_;
  std::vector<scheduler::Interval> values_;
};

/// One for each access through a pointer argument that leads into one of the launch's mappings, in the job's addresses.
/// An unproven one spans its allocation. They describe the whole launch, whatever its box is. Not for kernels that
/// reach anywhere.
std::vector<scheduler::Pattern> patterns(const KernelLaunch& launch);

/// Up to 8 bytes of the argument block, as an unsigned number.
std::uint64_t argument(const KernelLaunch& launch, std::size_t offset, std::size_t bytes = sizeof(std::uint64_t));

}  // namespace tandem::daemon
