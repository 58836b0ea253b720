// Which kind of memory serves shared and host USM, and OpenCL's SVM.
#pragma once

#include "client/cpp/core/job.hpp"

namespace tandem::client {

/// For memory that the program shares with kernels on `device`. It is mirrored if the server is on another machine, and
/// for a GPU, in whose own memory it can then stay. TANDEM_SHARED_MEMORY overrides that for devices other than the CPU.
v1::MemoryKind kind_of_shared_memory(const Job& job, const v1::Device& device);
/// For memory that every device may reach, and that is meant to stay with the host.
v1::MemoryKind kind_of_host_memory(const Job& job);
/// Whether the program and a running kernel on `device` see each other's writes to MEMORY_KIND_SHARED, and atomics
/// work between them.
bool is_coherent_with(const Job& job, const v1::Device& device);

}  // namespace tandem::client
