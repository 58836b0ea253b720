#pragma once

#include <cstddef>
#include <cstdint>
#include <set>

#include "daemon/devices/cpu/team.hpp"
#include "scheduler/allocations.hpp"
#include "scheduler/interval_map.hpp"
#include "support/descriptor.hpp"
#include "support/mapping.hpp"

namespace tandem::daemon {

/// The pages that an allocation takes up: at least one.
scheduler::Range pages_of(scheduler::Range bytes);

/// The job's addresses in this process, and the memory behind those that are allocated. All others are inaccessible.
///
/// Freed private pages stay attached for a while, inaccessible too, because clients tend to allocate the same addresses
/// again and fresh pages cost more than most kernels.
class HostMemory {
 public:
  /// Linux allows a process some 65,000 mappings, and an allocation with its gap takes two. With more allocations than
  /// this, further gaps are left accessible, so that mappings merge.
  static constexpr std::size_t most_guarded_allocations = 12'000;

  /// Byte N of `shared_heap` backs the Nth address.
  HostMemory(scheduler::Range addresses, support::Descriptor shared_heap, std::uint64_t limit);

  [[nodiscard]] scheduler::Range addresses() const { return addresses_; }
  [[nodiscard]] std::uint64_t allocated_bytes() const { return allocated_bytes_; }
  void set_limit(std::uint64_t limit);

  /// False if the limit or the system does not allow it. Private pages will come from the NUMA nodes on which `team`
  /// works on them. A large buffer is only counted, as it may be a temporary that is never stored.
  bool map(const scheduler::Allocation& allocation, const Team& team);
  /// Before an allocation's bytes are used. Throws if it has only been counted, and the system does not allow more.
  void attach(const scheduler::Allocation& allocation, const Team& team);
  [[nodiscard]] bool is_attached(const scheduler::Allocation& allocation) const {
    return !only_counted_.contains(allocation.range.begin);
  }
  void unmap(const scheduler::Allocation& allocation);

 private:
  enum class Spare : std::uint8_t { none, small_pages, huge_pages };

  bool map_pages(const scheduler::Allocation& allocation, const Team& team);
  void unmap_pages(const scheduler::Allocation& allocation);
  bool map_private(scheduler::Range pages, bool zeroed);
  bool map_fresh(scheduler::Range pages, bool shared);
  [[nodiscard]] scheduler::Range with_gap_before(scheduler::Range pages) const;
  void take_spare(scheduler::Range pages);
  void trim_spare();
  [[nodiscard]] bool crowded() const { return allocations_ > most_guarded_allocations; }

  scheduler::Range addresses_;
  support::Mapping reservation_;
  support::Descriptor shared_heap_;
  std::uint64_t limit_;
  std::uint64_t allocated_bytes_ = 0;
  std::size_t allocations_ = 0;
  scheduler::IntervalMap<bool> allocated_;
  /// By address.
  std::set<std::uint64_t> only_counted_;
  scheduler::IntervalMap<Spare> spare_;
  std::uint64_t spare_bytes_ = 0;
};

}  // namespace tandem::daemon
