// The addresses of a job, from which the client picks its allocations without asking the server.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "client/cpp/core/job.hpp"
#include "support/platform/platform.hpp"

namespace tandem::client {

/// Free addresses, handed out by best fit.
class FreeRanges {
 public:
  std::optional<std::uintptr_t> take(std::size_t bytes, std::size_t alignment);
  void give(std::uintptr_t start, std::size_t bytes);

 private:
  void remove(std::uintptr_t start);

  std::map<std::uintptr_t, std::size_t> by_start_;
  std::set<std::pair<std::size_t, std::uintptr_t>> by_size_;
};

/// Thread-safe. The lower half of the range has no memory behind it in the client, so that touching device memory
/// faults. The third quarter is for shared allocations and maps the heap in one piece, so that they need no system
/// call. The last is for the client's copies of mirrored ones, and stays readable when they are freed.
class AddressSpace {
 public:
  /// Where the range starts unless those addresses are taken.
  static constexpr std::uintptr_t usual_base = std::uintptr_t{32} << 40;
  /// Unused addresses after each allocation, so that an overrun faults rather than reaching the next one.
  static constexpr std::size_t gap_bytes = std::size_t{64} << 10;

  /// The addresses that an allocation takes with its gap, and the least alignment that it gets.
  static std::size_t span_of(std::size_t bytes);
  static std::size_t alignment_of(std::size_t bytes);

  /// Reserves a range that is also free in an executor. Throws Error if there is none.
  AddressSpace();

  [[nodiscard]] std::uintptr_t base() const { return reinterpret_cast<std::uintptr_t>(range_.get()); }
  [[nodiscard]] static constexpr std::size_t size() { return std::size_t{4} << 40; }
  [[nodiscard]] bool contains(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - base() < size();
  }

  void set_credit(std::size_t bytes) { credit_ = bytes; }
  void map_heap(int heap);

  /// Null if there will be room only once the retired allocations are reclaimed. Throws Error if not even then.
  void* allocate(std::size_t bytes, v1::MemoryKind kind, std::size_t alignment);
  /// The allocation is no longer found, but keeps its addresses and credit. Throws Error if none starts there.
  Allocation retire(void* address);
  void reclaim(const Allocation& retired);

  [[nodiscard]] std::optional<Allocation> find(const void* address) const;
  [[nodiscard]] std::vector<Allocation> list() const;
  /// For a forked child, where a thread that no longer exists may hold the lock.
  [[nodiscard]] std::optional<Allocation> find_unlocked(const void* address) const;
  /// Throws Error, calling the bytes `what`, unless they lie in one live allocation.
  void check_inside(const void* address, std::size_t bytes, const char* what) const;

 private:
  FreeRanges& ranges_for(v1::MemoryKind kind);

  support::Pages range_;
  std::size_t credit_ = 0;

  mutable std::mutex mutex_;
  FreeRanges own_ranges_;
  FreeRanges shared_ranges_;
  FreeRanges mirrored_ranges_;
  std::map<const void*, Allocation> live_;
  std::size_t live_bytes_ = 0;
  std::size_t retired_bytes_ = 0;
};

}  // namespace tandem::client
