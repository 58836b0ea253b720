// Commands as messages, for nodes that are sent at once and for those of recorded graphs alike. Each function throws
// Error if the command breaks the device's limits or leaves its allocation, and overwrites what the message held.
#pragma once

#include "client/cpp/core/address_space.hpp"
#include "client/cpp/core/job.hpp"
#include "client/cpp/core/region.hpp"

namespace tandem::client {

void describe(v1::Range& range, const void* address, std::size_t bytes);
void describe(v1::Access& message, const Access& access);
void describe(v1::Kernel& message, const Launch& launch, const Reductions* reductions, const v1::Device& device,
              const AddressSpace& addresses);
/// An end that is not in the job's memory is left as the client.
void describe(v1::Copy& message, const Region& destination, const Region& source, const AddressSpace& addresses);
void describe(v1::Fill& message, void* address, std::size_t bytes, std::span<const std::byte> pattern,
              const AddressSpace& addresses);
/// For a fill that has no bytes to describe.
void check_pattern(std::size_t fill_bytes, std::size_t pattern_bytes);

}  // namespace tandem::client
