// The bounds on detached jobs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tandem::wire {

inline constexpr std::size_t piece_bytes = std::size_t{1} << 20;
/// Of submissions, ids or keys in one call.
inline constexpr std::size_t max_jobs_per_call = 1000;
inline constexpr std::size_t max_submission_bytes = std::size_t{512} << 10;
inline constexpr std::size_t max_key_bytes = 256;
inline constexpr std::size_t max_outputs = 256;
inline constexpr std::size_t max_graphs = 1024;
/// Of all a job's graphs together.
inline constexpr std::uint64_t max_replays = std::uint64_t{1} << 40;
inline constexpr std::size_t max_log_bytes = std::size_t{1} << 20;

}  // namespace tandem::wire
