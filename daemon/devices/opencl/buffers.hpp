#pragma once

#include <map>
#include <mutex>

#include "daemon/devices/device.hpp"
#include "daemon/devices/opencl/vendor_driver.hpp"

namespace tandem::daemon::opencl {

/// Gives buffers the addresses that they lack in OpenCL. They lie so far apart that an address which has strayed from
/// its buffer, as a window's start does, is still nearest to it. Thread-safe.
class Buffers {
 public:
  struct Place {
    /// Null if the address is no buffer's.
    cl_mem buffer;
    /// Modulo 2^64.
    std::uint64_t offset;
  };

  DeviceAddress add(const Shared<cl_mem>& buffer, std::size_t bytes);
  /// Returns its size.
  std::size_t remove(DeviceAddress address);
  Place find(DeviceAddress address);

 private:
  struct Entry {
    Shared<cl_mem> buffer;
    std::size_t bytes;
  };

  std::mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;
  std::uint64_t last_number_ = 0;
};

}  // namespace tandem::daemon::opencl
