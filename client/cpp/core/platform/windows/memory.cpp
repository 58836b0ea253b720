#include <windows.h>

#include <algorithm>
#include <cstring>

#include "client/cpp/core/platform/platform.hpp"

namespace tandem::client::platform {
namespace {

MEMORY_BASIC_INFORMATION region_at(const void* address) {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(address, &region, sizeof region);
  return region;
}

}  // namespace

support::Pages reserve_addresses(void* address, std::size_t bytes) {
  if (VirtualAlloc(address, bytes, MEM_RESERVE, PAGE_NOACCESS) == nullptr) {
    throw std::system_error(static_cast<int>(GetLastError()), std::system_category(), "cannot map memory");
  }
  return {static_cast<std::byte*>(address), [](void* start) { VirtualFree(start, 0, MEM_RELEASE); }};
}

// Decommitting is the only way to have Windows zero pages again, but would make them unreadable for a moment.
bool map_zeros(void* address, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    std::byte* const next = static_cast<std::byte*>(address) + done;
    const MEMORY_BASIC_INFORMATION region = region_at(next);
    const std::size_t part = std::min(bytes - done, region.RegionSize);
    if (region.State == MEM_COMMIT) {
      std::memset(next, 0, part);
    } else if (VirtualAlloc(next, part, MEM_COMMIT, PAGE_READWRITE) == nullptr) {
      return false;
    }
    done += part;
  }
  return true;
}

void discard_pages(void* address, std::size_t bytes) { VirtualAlloc(address, bytes, MEM_RESET, PAGE_READWRITE); }

bool is_read_only(void* address) { return (region_at(address).Protect & (PAGE_READONLY | PAGE_EXECUTE_READ)) != 0; }

}  // namespace tandem::client::platform
