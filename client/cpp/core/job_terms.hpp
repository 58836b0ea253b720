// What a program's environment asks of a shared node. Each function throws Error for a value that makes no sense.
#pragma once

#include <cstdint>
#include <optional>

#include "tandem/v1/node.pb.h"

namespace tandem::client {

/// From TANDEM_PRIORITY, TANDEM_EXCLUSIVE and TANDEM_MEMORY_MIB.
void add_terms(v1::OpenJobRequest& request);

/// From TANDEM_WAIT_SECONDS: how long the job may wait to start. Nothing means for ever.
std::optional<std::uint64_t> wait_limit_seconds();

/// Nothing unless the name is low, normal or high.
std::optional<v1::Priority> priority_named(std::string_view name);
/// TANDEM_PRIORITY.
v1::Priority wanted_priority();

/// TANDEM_RETRY_SECONDS: how long a call about detached jobs keeps trying after its node has gone.
std::uint64_t retry_seconds();

}  // namespace tandem::client
