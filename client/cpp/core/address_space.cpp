#include "client/cpp/core/address_space.hpp"

#include <algorithm>
#include <bit>

#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/refuse.hpp"
#include "support/rounding.hpp"
#include "wire/limits.hpp"

namespace tandem::client {
namespace {

constexpr std::size_t tebibyte = std::size_t{1} << 40;
// AddressSanitizer leaves the first ones free. ThreadSanitizer leaves only the last, just below the usual libraries.
constexpr std::array<std::uintptr_t, 7> bases{AddressSpace::usual_base,
                                              48 * tebibyte,
                                              64 * tebibyte,
                                              40 * tebibyte,
                                              56 * tebibyte,
                                              72 * tebibyte,
                                              122 * tebibyte};
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

using support::round_up;

/// A mirrored allocation has a twin in the server.
std::size_t charge_for(std::size_t bytes, v1::MemoryKind kind) {
  return round_up(bytes, wire::page_bytes) * (kind == v1::MEMORY_KIND_MIRRORED ? 2 : 1);
}

/// The gap is mapped too, so that neighbours merge into one of the mappings of which Linux allows only so many.
bool map_zeros(void* address, std::size_t bytes) {
  if (!platform::map_zeros(address, AddressSpace::span_of(bytes))) {
    return false;
  }
  if (bytes >= huge_page_bytes) {
    support::prefer_huge_pages(address, bytes);
  }
  return true;
}

support::Pages reserve_range() {
  // A range that is taken gives EEXIST, but sanitizers refuse theirs with other errors.
  std::error_code cause;
  for (const std::uintptr_t base : bases) {
    try {
      return platform::reserve_addresses(reinterpret_cast<void*>(base), AddressSpace::size());
    } catch (const std::system_error& error) {
      cause = error.code();
    }
  }
  refuse(v1::ERROR_CODE_OUT_OF_MEMORY, "cannot reserve 4 TiB of addresses for the job, which use no memory: {}",
         cause == std::errc::not_enough_memory ? "they exceed `ulimit -v`" : cause.message());
}

}  // namespace

std::optional<std::uintptr_t> FreeRanges::take(std::size_t bytes, std::size_t alignment) {
  // The tightest range does if it happens to be aligned, as when a size is allocated again. Else one with slack does.
  for (const std::size_t wanted : {bytes, bytes + alignment - 1}) {
    const auto found = by_size_.lower_bound({wanted, 0});
    if (found == by_size_.end()) {
      break;
    }
    const auto [size, start] = *found;
    const std::uintptr_t taken = round_up(start, alignment);
    if (taken + bytes <= start + size) {
      remove(start);
      give(start, taken - start);
      give(taken + bytes, start + size - taken - bytes);
      return taken;
    }
  }
  return std::nullopt;
}

void FreeRanges::give(std::uintptr_t start, std::size_t bytes) {
  if (bytes == 0) {
    return;
  }
  if (const auto next = by_start_.find(start + bytes); next != by_start_.end()) {
    bytes += next->second;
    remove(next->first);
  }
  if (const auto next = by_start_.lower_bound(start); next != by_start_.begin()) {
    if (const auto [before, size] = *std::prev(next); before + size == start) {
      start = before;
      bytes += size;
      remove(before);
    }
  }
  by_start_.emplace(start, bytes);
  by_size_.emplace(bytes, start);
}

void FreeRanges::remove(std::uintptr_t start) { by_size_.erase({by_start_.extract(start).mapped(), start}); }

std::size_t AddressSpace::span_of(std::size_t bytes) { return round_up(bytes, wire::page_bytes) + gap_bytes; }

std::size_t AddressSpace::alignment_of(std::size_t bytes) {
  return bytes >= huge_page_bytes ? huge_page_bytes : wire::page_bytes;
}

AddressSpace::AddressSpace() : range_(reserve_range()) {
  own_ranges_.give(base() + gap_bytes, size() / 2 - gap_bytes);
  mirrored_ranges_.give(base() + size() / 4 * 3, size() / 4);
}

FreeRanges& AddressSpace::ranges_for(v1::MemoryKind kind) {
  if (kind == v1::MEMORY_KIND_MIRRORED) {
    return mirrored_ranges_;
  }
  return kind == v1::MEMORY_KIND_SHARED ? shared_ranges_ : own_ranges_;
}

void AddressSpace::map_heap(int heap) {
  const std::size_t half = size() / 2;
  const std::size_t quarter = size() / 4;
  platform::map_heap(range_.get() + half, quarter, heap, half);
  shared_ranges_.give(base() + half, quarter);
}

void* AddressSpace::allocate(std::size_t bytes, v1::MemoryKind kind, std::size_t alignment) {
  if (alignment != 0 && (!std::has_single_bit(alignment) || alignment > tebibyte)) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "an alignment of {} is not a power of two up to 1 TiB", alignment);
  }
  alignment = std::max(alignment, alignment_of(bytes));

  const std::scoped_lock lock(mutex_);
  if (bytes > size() || live_bytes_ + charge_for(bytes, kind) > credit_) {
    refuse(v1::ERROR_CODE_OUT_OF_MEMORY, "cannot allocate {} bytes: the job may hold {} and holds {}", bytes, credit_,
           live_bytes_);
  }
  if (live_bytes_ + retired_bytes_ + charge_for(bytes, kind) > credit_) {
    return nullptr;
  }
  const auto start = ranges_for(kind).take(span_of(bytes), alignment);
  if (!start) {
    if (retired_bytes_ == 0) {
      refuse(v1::ERROR_CODE_OUT_OF_MEMORY, "cannot allocate {} bytes: the job has no run of addresses that long",
             bytes);
    }
    return nullptr;
  }
  void* address = reinterpret_cast<void*>(*start);
  if (kind == v1::MEMORY_KIND_MIRRORED && !map_zeros(address, bytes)) {
    mirrored_ranges_.give(*start, span_of(bytes));
    refuse(v1::ERROR_CODE_OUT_OF_MEMORY, "cannot allocate {} bytes: this machine has no memory for its copy", bytes);
  }
  live_.emplace(address, Allocation{address, bytes, kind});
  live_bytes_ += charge_for(bytes, kind);
  return address;
}

Allocation AddressSpace::retire(void* address) {
  const std::scoped_lock lock(mutex_);
  const auto entry = live_.extract(address);
  if (entry.empty()) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "cannot free {}: no live allocation starts there", address);
  }
  live_bytes_ -= charge_for(entry.mapped().bytes, entry.mapped().kind);
  retired_bytes_ += charge_for(entry.mapped().bytes, entry.mapped().kind);
  return entry.mapped();
}

void AddressSpace::reclaim(const Allocation& retired) {
  if (retired.kind == v1::MEMORY_KIND_MIRRORED) {
    platform::discard_pages(retired.address, span_of(retired.bytes));
  }
  const std::scoped_lock lock(mutex_);
  retired_bytes_ -= charge_for(retired.bytes, retired.kind);
  ranges_for(retired.kind).give(reinterpret_cast<std::uintptr_t>(retired.address), span_of(retired.bytes));
}

std::optional<Allocation> AddressSpace::find(const void* address) const {
  const std::scoped_lock lock(mutex_);
  return find_unlocked(address);
}

std::vector<Allocation> AddressSpace::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Allocation> all;
  all.reserve(live_.size());
  for (const auto& [address, allocation] : live_) {
    all.push_back(allocation);
  }
  return all;
}

std::optional<Allocation> AddressSpace::find_unlocked(const void* address) const {
  const auto next = live_.upper_bound(address);
  if (next == live_.begin()) {
    return std::nullopt;
  }
  const Allocation& before = std::prev(next)->second;
  return address < static_cast<std::byte*>(before.address) + before.bytes ? std::optional(before) : std::nullopt;
}

void AddressSpace::check_inside(const void* address, std::size_t bytes, const char* what) const {
  const auto allocation = find(address);
  if (!allocation) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{} at {} is in no live allocation", what, address);
  }
  const std::size_t offset = static_cast<const std::byte*>(address) - static_cast<std::byte*>(allocation->address);
  if (bytes > allocation->bytes - offset) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{} covers {} bytes from offset {} of an allocation of {} bytes", what,
           bytes, offset, allocation->bytes);
  }
}

}  // namespace tandem::client
