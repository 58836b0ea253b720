// A type for each kind of number, so that the compiler catches a mix-up.
#pragma once

#include <cstdint>
#include <type_traits>

namespace tandem::scheduler {

/// Counts from 1 in the order of submission.
enum class NodeId : std::uint64_t {};
/// What one device does for a node: all of it, or one tile.
enum class PartId : std::uint64_t {};
enum class TransferId : std::uint64_t {};
enum class DeviceId : std::uint32_t {};
enum class MemoryId : std::uint32_t {};

inline constexpr NodeId no_node{0};
/// The CPU comes first among the physical devices, and each device's memory has the device's number.
inline constexpr DeviceId cpu_device{0};
inline constexpr MemoryId host_memory{0};
inline constexpr std::uint32_t max_memories = 64;

template <typename Id>
constexpr std::underlying_type_t<Id> number(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

constexpr MemoryId memory_of(DeviceId device) { return MemoryId{number(device)}; }
constexpr DeviceId owner_of(MemoryId memory) { return DeviceId{number(memory)}; }

/// A bit for each device.
using DeviceSet = std::uint64_t;
constexpr DeviceSet bit_of(DeviceId device) { return DeviceSet{1} << number(device); }
constexpr bool contains(DeviceSet devices, DeviceId device) { return (devices & bit_of(device)) != 0; }

}  // namespace tandem::scheduler
