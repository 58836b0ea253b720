// The numbers and the one binary layout that commands.proto states in words.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tandem::wire {

inline constexpr std::size_t page_bytes = 4096;
inline constexpr std::size_t max_message_bytes = std::size_t{256} << 20;
inline constexpr std::size_t max_chunk_bytes = std::size_t{1} << 20;
inline constexpr std::size_t max_inline_bytes = std::size_t{64} << 10;
/// What one launch may record with printf: 8 bytes for each call, and 8 for each value or element of a vector.
inline constexpr std::size_t print_buffer_bytes = std::size_t{4} << 20;

struct ChunkHeader {
  std::uint64_t node;
  std::uint64_t bytes;
};

}  // namespace tandem::wire
