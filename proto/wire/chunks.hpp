// Writing a copy's data into a bulk lane, for the client and the executor alike.
#pragma once

#include <algorithm>
#include <cstring>

#include "wire/limits.hpp"
#include "wire/ring.hpp"

namespace tandem::wire {

/// Small enough that the other side finds a chunk in the cache, and can start on it while the next is copied.
inline constexpr std::size_t chunk_bytes = std::size_t{256} << 10;

/// Whether the lane has room for a copy so short that making it takes less time than waking a thread for it.
inline bool takes_directly(Ring& lane, std::uint64_t bytes) {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 20;
  return bytes <= most_bytes && !lane.writable(2 * most_bytes, std::chrono::nanoseconds(0)).empty();
}

/// `fill(offset, space)` supplies the bytes. Returns false if the lane was closed.
template <typename Fill>
bool write_chunks(Ring& lane, std::uint64_t node, std::uint64_t bytes, Fill fill) {
  for (std::uint64_t sent = 0; sent < bytes && !lane.closed();) {
    const ChunkHeader header{node, std::min<std::uint64_t>(chunk_bytes, bytes - sent)};
    if (const auto space = lane.writable(sizeof header + header.bytes); !space.empty()) {
      std::memcpy(space.data(), &header, sizeof header);
      fill(sent, space.subspan(sizeof header, header.bytes));
      lane.publish(sizeof header + header.bytes);
      sent += header.bytes;
    }
  }
  return !lane.closed();
}

}  // namespace tandem::wire
