#pragma once

#include <optional>
#include <span>
#include <vector>

#include "client/cpp/core/devices.hpp"
#include "client/cpp/opencl/platform.hpp"

namespace tandem::opencl {

/// Of buffers and sub-buffers, in bytes: that of the largest built-in type.
inline constexpr std::size_t base_alignment = sizeof(cl_long16);

/// One of the server's devices, or a sub-device: a run of the CPU device's compute units. It never changes.
struct Device : Object<Device, cl_device_id, CL_INVALID_DEVICE> {
  Device(const v1::Device& listed, cl_device_type type);
  Device(Device& parent, client::ComputeUnits units, std::vector<cl_device_partition_property> partition);

  [[nodiscard]] bool can_partition() const { return client::can_partition(listed, units); }
  /// What its kernels keep to. Empty unless it is a sub-device.
  [[nodiscard]] client::ComputeUnits own_units() const { return parent ? units : client::ComputeUnits{}; }
  /// What one buffer may hold, and all of them together.
  [[nodiscard]] cl_ulong memory_bytes() const { return std::min(listed.memory_bytes(), job().memory_credit()); }

  const v1::Device& listed;
  const cl_device_type type;
  const client::ComputeUnits units;
  /// For a sub-device: its parent, and how that was divided.
  const Reference<Device> parent;
  const std::vector<cl_device_partition_property> partition;
};

inline constexpr cl_device_affinity_domain affinity_domains =
    CL_DEVICE_AFFINITY_DOMAIN_NUMA | CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE | CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;

/// At least one, or else it refuses. The first call opens the job, and says on standard error why if it cannot.
std::vector<cl_device_id> devices_of_type(cl_device_type type);

/// The devices of a context or a program, each once.
class DeviceList {
 public:
  explicit DeviceList(std::span<const cl_device_id> handles);

  [[nodiscard]] const std::vector<cl_device_id>& handles() const { return handles_; }
  [[nodiscard]] std::size_t size() const { return handles_.size(); }
  [[nodiscard]] auto begin() const { return devices_.begin(); }
  [[nodiscard]] auto end() const { return devices_.end(); }
  [[nodiscard]] bool any_has_room_for(std::size_t bytes) const {
    return std::ranges::any_of(devices_,
                               [&](const Reference<Device>& device) { return bytes <= device->memory_bytes(); });
  }
  /// Refuses a device that is not among them.
  [[nodiscard]] std::size_t index_of(cl_device_id handle) const;
  /// The position of the device or else of its nearest ancestor, if any is among them.
  [[nodiscard]] std::optional<std::size_t> nearest(const Device& device) const;
  /// Those that a call names, which must be among these. If it names none, all.
  [[nodiscard]] DeviceList select(cl_uint count, const cl_device_id* handles) const;

 private:
  std::vector<cl_device_id> handles_;
  std::vector<Reference<Device>> devices_;
};

}  // namespace tandem::opencl
