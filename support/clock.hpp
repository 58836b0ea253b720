#pragma once

#include <chrono>
#include <cstdint>

namespace tandem::support {

/// CLOCK_MONOTONIC.
inline std::uint64_t monotonic_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace tandem::support
