// A type for each kind of number, so that the compiler catches a mix-up.
#pragma once

#include <cstdint>
#include <type_traits>

namespace tandem::scheduler {

/// Counts from 1 in the order of submission.
enum class NodeId : std::uint64_t {};
enum class TransferId : std::uint64_t {};
enum class DeviceId : std::uint32_t {};
enum class MemoryId : std::uint32_t {};

inline constexpr NodeId no_node{0};
inline constexpr MemoryId host_memory{0};
inline constexpr std::uint32_t max_memories = 64;

template <typename Id>
constexpr std::underlying_type_t<Id> number(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

}  // namespace tandem::scheduler
