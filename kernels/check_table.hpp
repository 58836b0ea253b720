// What a checked kernel knows of its memory, and where it reports. Shared by the compiler and the executor.
#pragma once

#include <cstdint>

namespace tandem::kernels {

/// Offsets from `least` up to but excluding `end`.
struct CheckLimits {
  std::int64_t least;
  std::int64_t end;
};

/// The first access that failed its test.
struct CheckFault {
  /// Values of `pointer` other than the place of a pointer argument.
  static constexpr std::int64_t own_memory = -1;
  static constexpr std::int64_t unknown_origin = -2;

  /// 0, or 1 more than an index into KernelFacts.checked_accesses.
  std::uint64_t access;
  std::uint64_t global_id[3];
  std::int64_t pointer;
  /// From the pointer, or the address itself if its origin is unknown.
  std::int64_t offset;
  std::int64_t bytes;
  std::int64_t element_bytes;
  CheckLimits limits;
};

struct CheckTable {
  CheckFault fault;
  std::int64_t local_bytes;
  /// For each of KernelFacts.pointers.
  const CheckLimits* pointers;
  /// The addresses that pointers of unknown origin must avoid, in order. The last is empty, at the greatest address.
  const CheckLimits* gaps;
  std::int64_t gap_count;
};

}  // namespace tandem::kernels
