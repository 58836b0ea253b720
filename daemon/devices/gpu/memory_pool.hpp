#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <unordered_map>

#include "daemon/devices/gpu/context.hpp"

namespace tandem::daemon::gpu {

/// Blocks of a GPU's memory. Freeing one makes the driver wait for all work on the GPU, so blocks that come back are
/// kept for reuse, and freed only when the GPU is idle or full. Thread-safe.
class MemoryPool {
 public:
  struct Block {
    DeviceAddress address;
    /// What was asked for or more, and a multiple of 256.
    std::size_t bytes;
  };

  MemoryPool(Context& context, std::size_t device_bytes);
  /// Frees every block, given back or not.
  ~MemoryPool();

  /// Its content is arbitrary. Throws OutOfDeviceMemory or DriverError.
  Block take(std::size_t bytes);
  void give_back(DeviceAddress address);

  /// Frees spare blocks until so little is left that other jobs will not miss it.
  void free_excess();
  void free_spare_beyond(std::size_t kept_bytes);

 private:
  Context& context_;
  std::size_t device_bytes_;
  /// Makes a caller that needs room wait for blocks that another is freeing.
  std::mutex freeing_;
  std::mutex mutex_;
  std::unordered_map<DeviceAddress, std::size_t> taken_;
  std::multimap<std::size_t, DeviceAddress> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace tandem::daemon::gpu
