#pragma once

#include <fmt/core.h>

#include "daemon/front/refusal.hpp"
#include "tandem/v1/node.pb.h"

namespace tandem::daemon {

/// Throws Refusal unless this daemon serves clients of that revision of the API: its own, and all earlier ones.
inline void check_revision(std::uint32_t revision) {
  if (revision == v1::REVISION_UNSPECIFIED || revision > v1::REVISION_CURRENT) {
    throw Refusal(
        grpc::FAILED_PRECONDITION,
        fmt::format("the client speaks revision {} of the API, but this daemon (Tandem {}) speaks revision {}",
                    revision, TANDEM_VERSION, static_cast<int>(v1::REVISION_CURRENT)));
  }
}

}  // namespace tandem::daemon
