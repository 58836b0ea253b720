// A pipe's allocation: this header, then a ring of packets. Clients write the header once, in C++, and the device
// library does the rest, in OpenCL C.
//
// Launches that use a pipe declare a read-write access to all of it, so they run one after another, and none has both
// ends. Only one of the two counters therefore moves at a time, and a packet needs no flag to say that it is complete.
#pragma once

struct PipeHeader {
  /// How many packets it holds at most.
  unsigned capacity;
  /// One less than the ring's length, which is the least power of two that the capacity fits in.
  unsigned ring_mask;
  unsigned packet_bytes;
  /// The packets so far, each count in a cache line of its own. No other name means 64 bits in both languages.
  __attribute__((aligned(128))) __SIZE_TYPE__ written;
  __attribute__((aligned(128))) __SIZE_TYPE__ read;
};

#ifdef __cplusplus
#include <bit>
#include <cstddef>

namespace tandem::wire {

/// A reservation is a position in the ring, or else has all 32 bits set.
inline constexpr std::size_t most_pipe_packets = std::size_t{1} << 31;

constexpr PipeHeader empty_pipe(unsigned packet_bytes, unsigned capacity) {
  return {capacity, std::bit_ceil(capacity) - 1, packet_bytes, 0, 0};
}

constexpr std::size_t allocation_bytes(const PipeHeader& pipe) {
  return sizeof pipe + (std::size_t{pipe.ring_mask} + 1) * pipe.packet_bytes;
}

}  // namespace tandem::wire
#endif
