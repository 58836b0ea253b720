#pragma once

#include <emmintrin.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tandem::support {

/// Transfers at least this large do not fit in a cache, and are better off with streaming_copy.
inline constexpr std::size_t streaming_threshold = std::size_t{32} << 20;

/// Like memcpy, but writes past the caches, which spares reading the destination first. memcpy cannot know to do so
/// when a large transfer comes in small pieces.
inline void streaming_copy(std::byte* destination, const std::byte* source, std::size_t bytes) {
  constexpr std::size_t line_bytes = 64;
  std::size_t done = std::min(bytes, -reinterpret_cast<std::uintptr_t>(destination) % line_bytes);
  std::memcpy(destination, source, done);
  for (; bytes - done >= line_bytes; done += line_bytes) {
    for (std::size_t offset = 0; offset < line_bytes; offset += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(destination + done + offset),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + done + offset)));
    }
  }
  std::memcpy(destination + done, source + done, bytes - done);
  _mm_sfence();
}

}  // namespace tandem::support
