// What code for a device with a memory of its own takes besides the kernel's arguments. Shared by the compiler and the
// executor, and free of LLVM.
//
// The argument block grows at AddressTranslation.offset: first by a TableReference, then by one 64-bit device address
// for each of AddressTranslation.pointers. A GPU kernel has two parameters, both by value: that block, and a GpuSlice.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/abi.hpp"

namespace tandem::kernels {

/// The bytes of a GPU's widest load or store.
inline constexpr unsigned wide_access_bytes = 16;

/// One allocation. An address in [begin, end) lies on the device at address + displacement, modulo 2^64.
struct TableEntry {
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t displacement;

  bool operator==(const TableEntry&) const = default;
};

/// At least one TableEntry in device memory, in order of address. Not read unless AddressTranslation.uses_table.
struct TableReference {
  std::uint64_t address;
  std::uint64_t entries;
};

/// GPU drivers take 4 KiB of parameters, which these two limits keep to. Further pointers go through the table.
inline constexpr std::size_t max_gpu_argument_bytes = 2048;
inline constexpr std::size_t max_translated_pointers = 128;

/// The largest group on a GPU, and the largest block of a kernel that does not observe groups.
inline constexpr std::uint32_t max_gpu_group_size = 1024;
inline constexpr std::uint32_t max_free_block_size = 256;

/// Volta: the first whose PTX can order atomic accesses.
inline constexpr unsigned oldest_nvidia_capability = 70;

/// The part of a launch that one grid runs. A block is a group if the kernel observes groups.
struct GpuSlice {
  Extent global_size;
  Extent global_offset;
  Extent group_count;
  Extent block_size;
  /// In the units of a Box. The grid starts at `begin`, and the threads of its last blocks may overshoot `end`.
  Extent begin;
  Extent end;
  std::uint64_t dimensions;

  bool operator==(const GpuSlice&) const = default;
};

// OpenCL has buffers in place of device addresses, so there a kernel takes buffers, 64-bit words, and last the
// launch's local memory if it uses that. Of the others it takes only what MachineCode lists:
//
// - The words are those of the argument block, the GpuSlice and this many TableEntries, one after another.
// - There is a buffer for each of AddressTranslation.pointers, and then one for each TableEntry. In the words, a device
//   address is an offset into its buffer.
inline constexpr std::size_t opencl_table_entries = 16;

}  // namespace tandem::kernels
