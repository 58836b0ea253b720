// How compiled kernels are called. Shared by the compiler and the executor, and free of LLVM.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tandem::kernels {

/// The name of the kernel function in portable bitcode and in machine code.
inline constexpr const char* entry_name = "tandem_kernel";

/// Argument blocks, scratch memory and local memory are aligned to this.
inline constexpr std::size_t block_alignment = 128;

/// The fastest-moving dimension comes first.
using Extent = std::array<std::uint64_t, 3>;

/// The whole launch, as its work-items see it, whichever part of it one call runs.
struct Geometry {
  Extent global_size{1, 1, 1};
  Extent group_size{1, 1, 1};
  Extent global_offset{0, 0, 0};
  std::uint64_t dimensions = 1;
};

/// A non-empty part of a launch, counted from 0: in groups if the kernel observes groups, else in work-items.
struct Box {
  Extent begin{0, 0, 0};
  Extent end{1, 1, 1};
};

/// Runs a box on the calling thread. `scratch` holds MachineCode.scratch_bytes and then the launch's local bytes.
using CpuEntry = void (*)(const void* arguments, const Geometry* geometry, const Box* box, void* scratch);

}  // namespace tandem::kernels
