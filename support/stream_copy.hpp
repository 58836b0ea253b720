#pragma once

#include <cstddef>
#include <cstdint>

namespace tandem::support {

/// Whether copied bytes should stay in the cache.
enum class Stores : std::uint8_t { cached, past_cache };

/// For the place where a transfer of that size ends up. A long one would only push itself out of the cache again.
constexpr Stores stores_for(std::size_t transfer_bytes) {
  return transfer_bytes < (std::size_t{32} << 20) ? Stores::cached : Stores::past_cache;
}

/// memcpy for the pieces of a long transfer. One core copies far more slowly than a server's memory can, so on a
/// machine with cores to spare, a few threads join in once large pieces have come without a pause. They end when the
/// pieces stop. Thread-safe; only one caller at a time gets their help.
void stream_copy(void* destination, const void* source, std::size_t bytes, Stores stores = Stores::cached);

/// The same, with up to this many threads joining in whatever the machine has.
void stream_copy(void* destination, const void* source, std::size_t bytes, Stores stores, unsigned most_helpers);

}  // namespace tandem::support
