#include "daemon/executor/host_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "daemon/devices/cpu/page_homes.hpp"
#include "support/error.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Range;

constexpr std::uint64_t most_spare_bytes = std::uint64_t{2} << 30;
/// Spare pages take at most this fraction of what the job could still allocate.
constexpr std::uint64_t spare_fraction = 8;
constexpr std::size_t most_spare_runs = 1024;
constexpr int private_flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;

void* start(Range range) { return reinterpret_cast<void*>(range.begin); }

/// A mirrored allocation has a twin.
std::uint64_t charge_for(const scheduler::Allocation& allocation) {
  return pages_of(allocation.range).size() * (allocation.kind == scheduler::AllocationKind::mirrored_usm ? 2 : 1);
}

void make_reserved(Range pages) {
  if (mmap(start(pages), pages.size(), PROT_NONE, private_flags, -1, 0) == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "cannot unmap freed memory");
  }
}

support::Mapping reserve(Range addresses) {
  try {
    return support::Mapping::reserve(start(addresses), addresses.size());
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), fmt::format("cannot reserve the job's addresses from {:#x} to {:#x}",
                                                      addresses.begin, addresses.end));
  }
}

}  // namespace

Range pages_of(Range bytes) {
  return {bytes.begin,
          bytes.begin + ((std::max<std::uint64_t>(bytes.size(), 1) - 1) / wire::page_bytes + 1) * wire::page_bytes};
}

HostMemory::HostMemory(Range addresses, support::Descriptor shared_heap, std::uint64_t limit)
    : addresses_(addresses), reservation_(reserve(addresses)), shared_heap_(std::move(shared_heap)), limit_(limit) {}

void HostMemory::set_limit(std::uint64_t limit) {
  limit_ = limit;
  trim_spare();
}

bool HostMemory::map(const scheduler::Allocation& allocation, const Team& team) {
  const Range pages = pages_of(allocation.range);
  if (allocated_bytes_ + charge_for(allocation) > limit_) {
    return false;
  }
  if (allocation.kind == scheduler::AllocationKind::buffer && pages.size() >= huge_page_bytes && !crowded()) {
    only_counted_.insert(pages.begin);
  } else if (!map_pages(allocation, team)) {
    return false;
  }
  allocated_.assign(pages, true);
  allocated_bytes_ += charge_for(allocation);
  ++allocations_;
  trim_spare();
  return true;
}

void HostMemory::attach(const scheduler::Allocation& allocation, const Team& team) {
  if (!is_attached(allocation) && !map_pages(allocation, team)) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot map a buffer of {} bytes", allocation.range.size()));
  }
  only_counted_.erase(allocation.range.begin);
}

bool HostMemory::map_pages(const scheduler::Allocation& allocation, const Team& team) {
  const Range pages = pages_of(allocation.range);
  const Range mapped = crowded() ? with_gap_before(pages) : pages;
  const bool shared = allocation.kind == scheduler::AllocationKind::shared_usm;
  const bool succeeded = shared ? map_fresh(mapped, true)
                                : map_private(mapped, allocation.kind == scheduler::AllocationKind::mirrored_usm);
  // Each home is a mapping of its own.
  if (succeeded && !shared && allocations_ * team.nodes.size() < most_guarded_allocations) {
    std::ranges::for_each(page_homes(team, pages), prefer);
  }
  take_spare(mapped);
  return succeeded;
}

Range HostMemory::with_gap_before(Range pages) const {
  Range widened = pages;
  allocated_.visit({pages.begin - std::min(pages.begin, huge_page_bytes), pages.begin},
                   [&](Range neighbour, bool) { widened.begin = neighbour.end; });
  return widened;
}

// Addresses that once held small pages get no huge ones until they are mapped afresh.
bool HostMemory::map_private(Range pages, bool zeroed) {
  const bool large = pages.size() >= huge_page_bytes;
  bool succeeded = true;
  std::uint64_t position = pages.begin;
  spare_.visit(pages, [&](Range spare, Spare kind) {
    if (!zeroed && (!large || kind == Spare::huge_pages)) {
      succeeded = succeeded && map_fresh({position, spare.begin}, false) &&
                  mprotect(start(spare), spare.size(), PROT_READ | PROT_WRITE) == 0;
      position = spare.end;
    }
  });
  succeeded = succeeded && map_fresh({position, pages.end}, false);
  if (large) {
    madvise(start(pages), pages.size(), MADV_HUGEPAGE);
  }
  return succeeded;
}

bool HostMemory::map_fresh(Range pages, bool shared) {
  return pages.empty() || mmap(start(pages), pages.size(), PROT_READ | PROT_WRITE,
                               shared ? MAP_SHARED | MAP_FIXED : private_flags, shared ? shared_heap_.get() : -1,
                               static_cast<off_t>(shared ? pages.begin - addresses_.begin : 0)) != MAP_FAILED;
}

void HostMemory::unmap(const scheduler::Allocation& allocation) {
  const Range pages = pages_of(allocation.range);
  if (only_counted_.erase(pages.begin) == 0) {
    unmap_pages(allocation);
  }
  allocated_.assign(pages, false);
  allocated_bytes_ -= charge_for(allocation);
  --allocations_;
  trim_spare();
}

void HostMemory::unmap_pages(const scheduler::Allocation& allocation) {
  const Range pages = pages_of(allocation.range);
  const bool shared = allocation.kind == scheduler::AllocationKind::shared_usm;
  if (shared) {
    support::check_errno(
        fallocate(shared_heap_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(pages.begin - addresses_.begin), static_cast<off_t>(pages.size())),
        "cannot free shared memory");
  }
  if (crowded()) {
    madvise(start(pages), pages.size(), MADV_DONTNEED);
  } else if (shared || pages.size() > most_spare_bytes) {
    make_reserved(pages);
  } else {
    support::check_errno(mprotect(start(pages), pages.size(), PROT_NONE), "cannot protect freed memory");
    spare_.assign(pages, pages.size() >= huge_page_bytes ? Spare::huge_pages : Spare::small_pages);
    spare_bytes_ += pages.size();
  }
}

void HostMemory::take_spare(Range pages) {
  spare_.visit(pages, [&](Range spare, Spare) { spare_bytes_ -= spare.size(); });
  spare_.assign(pages, Spare::none);
}

// Low addresses are kept, since they are the likeliest to be allocated again.
void HostMemory::trim_spare() {
  const std::uint64_t room = std::min(most_spare_bytes, (limit_ - std::min(limit_, allocated_bytes_)) / spare_fraction);
  while (spare_bytes_ > room || spare_.runs() > most_spare_runs) {
    const Range highest = spare_.last_run();
    make_reserved(highest);
    take_spare(highest);
  }
}

}  // namespace tandem::daemon
