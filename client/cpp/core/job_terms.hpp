// What a program's environment asks of a shared node. Both functions throw Error for a value that makes no sense.
#pragma once

#include <cstdint>
#include <optional>

#include "tandem/v1/node.pb.h"

namespace tandem::client {

/// From TANDEM_PRIORITY, TANDEM_EXCLUSIVE and TANDEM_MEMORY_MIB.
void add_terms(v1::OpenJobRequest& request);

/// From TANDEM_WAIT_SECONDS: how long the job may wait to start. Nothing means for ever.
std::optional<std::uint64_t> wait_limit_seconds();

}  // namespace tandem::client
