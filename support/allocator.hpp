#pragma once

#include <cstdlib>

namespace tandem::support {

/// For a process that moves bulk data through gRPC, whose buffers glibc would give back to the kernel and fault in
/// again all the time. That takes a quarter of a transfer's time.
///
/// glibc keeps free memory up to twice the largest block that has been freed. Unlike mallopt, freeing one does to a
/// user's program only what the program might well do itself, and leaves its own settings alone.
inline void keep_freed_buffers() {
  constexpr std::size_t lane_bytes = std::size_t{8} << 20;
  void* volatile block = std::malloc(lane_bytes);
  std::free(block);
}

}  // namespace tandem::support
