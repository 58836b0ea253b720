// The states of a detached job.
#pragma once

#include <array>

#include "tandem/v1/detached.pb.h"

namespace tandem::wire {

inline bool has_ended(v1::JobState state) { return state >= v1::JOB_STATE_SUCCEEDED; }

/// As in listings, metrics and the keys of DetachedJobs.counts.
inline const char* state_name(v1::JobState state) {
  constexpr std::array names{"unknown", "queued", "running", "succeeded", "failed", "cancelled"};
  return names.at(v1::JobState_IsValid(state) ? state : 0);
}

}  // namespace tandem::wire
