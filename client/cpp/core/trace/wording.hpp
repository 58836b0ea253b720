// What the plan and the timeline call things.
#pragma once

#include <cstdint>
#include <string>

#include "tandem/v1/trace.pb.h"

namespace tandem::client {

/// A kernel's name, or a word such as "upload".
std::string name_of(const v1::WorkSummary& work);
/// "node 7", as error messages have it, or "step 2 of node 7".
std::string place_of(const v1::NodeAdmitted& node);
/// "640 × 480 work-items", "1.5 MiB" or nothing.
std::string size_of(const v1::WorkSummary& work);
/// "device 1: Radeon VII".
std::string name_of_device(const v1::TraceStart& start, std::uint32_t device);

std::string bytes_in_words(std::uint64_t bytes);
std::string nanoseconds_in_words(std::uint64_t nanoseconds);

/// False for a node that only orders others.
bool takes_time(v1::WorkKind kind);
/// Whether a device works for it, rather than the client.
bool runs_on_device(v1::WorkKind kind);

inline std::uint64_t length_of(const v1::WorkSpan& span) {
  return span.ended() - std::min(span.started(), span.ended());
}

}  // namespace tandem::client
