#pragma once

#include <cstddef>
#include <string_view>

#include "daemon/devices/gpu/streams.hpp"

namespace tandem::daemon::gpu {

/// Enqueues a fill with any pattern at any address. `bytes` is a whole number of patterns.
void enqueue_fill(Context& context, Batch& batch, DeviceAddress destination, std::size_t bytes,
                  std::string_view pattern);

}  // namespace tandem::daemon::gpu
