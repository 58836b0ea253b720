#pragma once

#include "daemon/devices/cpu/pool.hpp"
#include "daemon/devices/device.hpp"
#include "daemon/devices/variants.hpp"

namespace tandem::daemon {

/// Plans a chain, waits for its code, and runs its segments on the pool one after another. Returns at once.
/// `cache_bytes` is the size of all the last-level caches together.
void run_chain(Chain chain, Variants& variants, Pool& pool, std::uint64_t cache_bytes, Completion done);

}  // namespace tandem::daemon
