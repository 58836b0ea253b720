#include "daemon/devices/gpu/memory_pool.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace tandem::daemon::gpu {
namespace {

constexpr std::size_t smallest_block = 256;
/// The GPUs' large page.
constexpr std::size_t large_step = std::size_t{2} << 20;

std::size_t block_size(std::size_t bytes) {
  return bytes < large_step ? std::bit_ceil(std::max(bytes, smallest_block))
                            : (bytes + large_step - 1) / large_step * large_step;
}

}  // namespace

MemoryPool::MemoryPool(Context& context, std::size_t device_bytes) : context_(context), device_bytes_(device_bytes) {}

MemoryPool::~MemoryPool() {
  free_spare_beyond(0);
  for (const auto& [address, bytes] : taken_) {
    context_.enter()->free(address);
  }
}

MemoryPool::Block MemoryPool::take(std::size_t bytes) {
  const auto no_room = [&] {
    return OutOfDeviceMemory(
        fmt::format("the GPU has no room for {} more bytes; its memory holds {} in all", bytes, device_bytes_));
  };
  if (bytes > device_bytes_) {
    throw no_room();
  }
  Block block{0, block_size(bytes)};
  std::unique_lock lock(mutex_);
  if (const auto spare = spare_.extract(block.bytes)) {
    block.address = spare.mapped();
    spare_bytes_ -= block.bytes;
  } else {
    lock.unlock();
    int result = context_.enter()->allocate(&block.address, block.bytes);
    if (result == status::out_of_memory) {
      free_spare_beyond(0);
      result = context_.enter()->allocate(&block.address, block.bytes);
    }
    if (result == status::out_of_memory) {
      throw no_room();
    }
    check(result, "allocate GPU memory");
    lock.lock();
  }
  taken_.emplace(block.address, block.bytes);
  return block;
}

void MemoryPool::give_back(DeviceAddress address) {
  const std::lock_guard lock(mutex_);
  const std::size_t bytes = taken_.at(address);
  taken_.erase(address);
  spare_.emplace(bytes, address);
  spare_bytes_ += bytes;
}

void MemoryPool::free_excess() {
  constexpr std::size_t most_kept = std::size_t{1} << 30;
  free_spare_beyond(std::min(device_bytes_ / 16, most_kept));
}

void MemoryPool::free_spare_beyond(std::size_t kept_bytes) {
  const std::lock_guard one_at_a_time(freeing_);
  std::unique_lock lock(mutex_);
  while (spare_bytes_ > kept_bytes) {
    const auto largest = spare_.extract(std::prev(spare_.end()));
    spare_bytes_ -= largest.key();
    lock.unlock();
    context_.enter()->free(largest.mapped());
    lock.lock();
  }
}

}  // namespace tandem::daemon::gpu
