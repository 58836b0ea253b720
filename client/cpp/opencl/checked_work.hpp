// The work that can be either enqueued or recorded, checked as the standard has it.
#pragma once

#include "client/cpp/opencl/buffer.hpp"
#include "client/cpp/opencl/kernel.hpp"
#include "client/cpp/opencl/queue.hpp"

namespace tandem::opencl {

/// The core checks the group's size, and the result is valid until an argument is set.
client::Launch checked_launch(const Queue& queue, Kernel& kernel, cl_uint dimensions, const std::size_t* offset,
                              const std::size_t* global_size, const std::size_t* group_size);
/// For what the core throws at a launch.
[[noreturn]] void refuse_launch(const Queue& queue, const client::Error& error);

/// Refuses a copy whose ends overlap.
client::Copy without_overlap(const client::Copy& copy);
client::Copy checked_copy(const Buffer& source, const Buffer& destination, std::size_t source_offset,
                          std::size_t destination_offset, std::size_t bytes);
client::Copy checked_copy(const Buffer& source, const Buffer& destination, const std::size_t* source_origin,
                          const std::size_t* destination_origin, const std::size_t* region,
                          std::size_t source_row_pitch, std::size_t source_slice_pitch,
                          std::size_t destination_row_pitch, std::size_t destination_slice_pitch);

std::span<const std::byte> checked_pattern(const void* pattern, std::size_t pattern_bytes, std::size_t offset,
                                           std::size_t bytes);

/// Whether a map gives up the content. Refuses flags that are not valid.
bool map_discards(cl_map_flags flags);
void check_migration(cl_uint count, const void* list, cl_mem_migration_flags flags);

}  // namespace tandem::opencl
