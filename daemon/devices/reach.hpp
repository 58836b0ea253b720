// What a launch does through its pointer arguments, from the formulas in its kernel's facts.
#pragma once

#include <memory>
#include <optional>

#include "daemon/devices/device.hpp"
#include "scheduler/footprint.hpp"
#include "scheduler/pattern.hpp"

namespace tandem::daemon {

struct Outline;

/// The bytes that a launch's box touches. Each thread remembers its recent answers, so a launch that differs from an
/// earlier one only in values that no index depends on costs a look-up. Use it on the thread that made it.
class Reach {
 public:
  /// Each may be empty.
  struct Ranges {
    scheduler::Range may_read;
    scheduler::Range may_write;
    /// Part of `may_write`.
    scheduler::Range must_write;
  };

  explicit Reach(const KernelLaunch& launch);

  /// These take the allocation that the pointer leads into, and give all of it unless less is proven.
  [[nodiscard]] Ranges ranges(const kernels::PointerArgument& pointer, scheduler::Range allocation) const;
  /// Spans all that may be read or written.
  [[nodiscard]] scheduler::Range through(const kernels::PointerArgument& pointer, scheduler::Range allocation) const;

  /// An access that is certain to run and to leave the allocation, if one is found.
  [[nodiscard]] std::optional<scheduler::Stray> stray(const kernels::PointerArgument& pointer,
                                                      scheduler::Range allocation) const;

 private:
  const KernelLaunch& launch_;
  std::shared_ptr<Outline> outline_;
};

/// One for each access through a pointer argument that leads into one of the launch's mappings, in the job's addresses.
/// An unproven one spans its allocation. They describe the whole launch, whatever its box is. Not for kernels that
/// reach anywhere.
std::vector<scheduler::Pattern> patterns(const KernelLaunch& launch);

/// The one that an address lies in or just past, or null.
const Mapping* mapping_at(const KernelLaunch& launch, std::uint64_t address);

/// Up to 8 bytes of the argument block, as an unsigned number.
std::uint64_t argument(const KernelLaunch& launch, std::size_t offset, std::size_t bytes = sizeof(std::uint64_t));

}  // namespace tandem::daemon
