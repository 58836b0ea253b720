#pragma once

#include <chrono>

namespace tandem::daemon {

/// CLOCK_MONOTONIC, as in the status page.
using Clock = std::chrono::steady_clock;

inline constexpr Clock::time_point never = Clock::time_point::max();

inline double in_seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace tandem::daemon
