#pragma once

#include <cstddef>

namespace tandem::support {

/// memcpy for the pieces of a long transfer. One core copies far more slowly than a server's memory can, so on a
/// machine with cores to spare, a few threads join in once large pieces have come without a pause. They end when the
/// pieces stop. Thread-safe; only one caller at a time gets their help.
void stream_copy(void* destination, const void* source, std::size_t bytes);

/// The same, with up to this many threads joining in whatever the machine has.
void stream_copy(void* destination, const void* source, std::size_t bytes, unsigned most_helpers);

}  // namespace tandem::support
