#include "daemon/devices/opencl/buffers.hpp"

namespace tandem::daemon::opencl {
namespace {

constexpr unsigned spacing_bits = 43;
/// Lower numbers would give addresses that a job can have too.
constexpr std::uint64_t first_number = 64;
constexpr std::uint64_t numbers = (std::uint64_t{1} << (63 - spacing_bits)) - first_number;

}  // namespace

DeviceAddress Buffers::add(const Shared<cl_mem>& buffer, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() == numbers) {
    throw OutOfDeviceMemory("the GPU holds as many buffers as it can");
  }
  while (!entries_.try_emplace(first_number + ++last_number_ % numbers, Entry{buffer, bytes}).second) {
  }
  return (first_number + last_number_ % numbers) << spacing_bits;
}

std::size_t Buffers::remove(DeviceAddress address) {
  const std::lock_guard lock(mutex_);
  return entries_.extract(address >> spacing_bits).mapped().bytes;
}

Buffers::Place Buffers::find(DeviceAddress address) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find((address + (std::uint64_t{1} << (spacing_bits - 1))) >> spacing_bits);
  return found == entries_.end() ? Place{nullptr, address}
                                 : Place{found->second.buffer.get(), address - (found->first << spacing_bits)};
}

}  // namespace tandem::daemon::opencl
