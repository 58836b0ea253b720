// Listing and partitioning devices.
#include "client/cpp/opencl/device.hpp"

#include <algorithm>
#include <bit>

#include "client/cpp/core/devices.hpp"

namespace tandem::opencl {
namespace {

using client::ComputeUnits;
using client::Domain;
using Partition = std::vector<cl_device_partition_property>;

cl_device_type type_of(v1::DeviceKind kind) {
  switch (kind) {
    case v1::DEVICE_KIND_CPU:
      return CL_DEVICE_TYPE_CPU;
    case v1::DEVICE_KIND_GPU:
      return CL_DEVICE_TYPE_GPU;
    default:
      return CL_DEVICE_TYPE_ACCELERATOR;
  }
}

std::vector<cl_device_id> list_devices() try {
  const bool node_as_gpu = read_setting("TANDEM_NODE_AS_GPU", {"0", "1"}) == 1;
  std::vector<cl_device_id> devices;
  for (const auto& [listed, kind] : client::offered_devices(job().node(), node_as_gpu)) {
    devices.push_back((new Device(*listed, type_of(kind)))->handle());
  }
  return devices;
} catch (const client::Error& error) {
  report(std::string("there are no OpenCL devices: ") + error.what());
  return {};
}

void get_devices(cl_platform_id owner, cl_device_type type, cl_uint room, cl_device_id* devices, cl_uint* count) {
  require(owner == nullptr || Platform::is_valid(owner), CL_INVALID_PLATFORM);
  require(devices != nullptr ? room > 0 : count != nullptr, CL_INVALID_VALUE);
  if (count != nullptr) {
    *count = 0;
  }
  give_handles(devices_of_type(type), room, devices, count);
}

/// The compute units of each sub-device. `partition` receives what CL_DEVICE_PARTITION_TYPE says of them.
std::vector<std::uint32_t> divide(const Device& device, const cl_device_partition_property* properties,
                                  Partition& partition) {
  require(properties != nullptr && device.can_partition(), CL_INVALID_VALUE);
  partition = {properties[0]};
  std::vector<std::uint32_t> sizes;
  if (properties[0] == CL_DEVICE_PARTITION_EQUALLY) {
    require(properties[1] > 0 && properties[2] == 0, CL_INVALID_VALUE);
    require(properties[1] <= device.units.count, CL_INVALID_DEVICE_PARTITION_COUNT);
    require(properties[1] < device.units.count, CL_DEVICE_PARTITION_FAILED);
    sizes.assign(device.units.count / properties[1], properties[1]);
    partition.push_back(properties[1]);
  } else if (properties[0] == CL_DEVICE_PARTITION_BY_COUNTS) {
    for (cl_device_partition_property left = device.units.count; *++properties != 0; left -= *properties) {
      require(*properties > 0 && *properties <= left, CL_INVALID_DEVICE_PARTITION_COUNT);
      sizes.push_back(*properties);
      partition.push_back(*properties);
    }
    require(!sizes.empty(), CL_INVALID_DEVICE_PARTITION_COUNT);
    partition.push_back(CL_DEVICE_PARTITION_BY_COUNTS_LIST_END);
  } else {
    require(properties[0] == CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, CL_INVALID_VALUE);
    cl_device_affinity_domain domain = properties[1];
    require(std::has_single_bit(domain) && (domain & affinity_domains) != 0 && properties[2] == 0, CL_INVALID_VALUE);
    if (domain == CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE) {
      const bool by_node = client::next_partitionable(device.listed, device.units) == Domain::numa_node;
      domain = by_node ? CL_DEVICE_AFFINITY_DOMAIN_NUMA : CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE;
    }
    sizes = client::domain_sizes(device.listed, device.units,
                                 domain == CL_DEVICE_AFFINITY_DOMAIN_NUMA ? Domain::numa_node : Domain::l3_cache);
    // A machine with one node still has that one, but dividing again and again must come to an end.
    require(sizes.size() > 1 || !device.parent, CL_DEVICE_PARTITION_FAILED);
    partition.push_back(static_cast<cl_device_partition_property>(domain));
  }
  partition.push_back(0);
  return sizes;
}

void create_sub_devices(cl_device_id handle, const cl_device_partition_property* properties, cl_uint room,
                        cl_device_id* devices, cl_uint* count) {
  Device& parent = Device::from(handle);
  Partition partition;
  const std::vector<std::uint32_t> sizes = divide(parent, properties, partition);
  if (devices != nullptr) {
    require(room >= sizes.size(), CL_INVALID_VALUE);
    std::uint32_t first = parent.units.first;
    for (const std::uint32_t size : sizes) {
      *devices++ = (new Device(parent, {first, size}, partition))->handle();
      first += size;
    }
  }
  if (count != nullptr) {
    *count = sizes.size();
  }
}

/// The program's references to a root device are not counted.
template <auto change>
void count_sub_device(cl_device_id handle) {
  if (Device::from(handle).parent) {
    change(handle);
  }
}

}  // namespace

Device::Device(const v1::Device& listed, cl_device_type type)
    : listed(listed), type(type), units{0, listed.compute_units()} {}

Device::Device(Device& parent, ComputeUnits units, Partition partition)
    : listed(parent.listed), type(parent.type), units(units), parent(parent), partition(std::move(partition)) {}

std::vector<cl_device_id> devices_of_type(cl_device_type type) {
  constexpr cl_device_type known = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |
                                   CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
  require((type & known) != 0, CL_INVALID_DEVICE_TYPE);
  // Never destroyed, since programs may use them in destructors of their own.
  static const auto& all = *new std::vector(list_devices());
  std::vector<cl_device_id> found;
  std::ranges::copy_if(all, std::back_inserter(found), [&](cl_device_id device) {
    return (type & (Device::from(device).type | (device == all.front() ? CL_DEVICE_TYPE_DEFAULT : 0))) != 0;
  });
  require(!found.empty(), CL_DEVICE_NOT_FOUND);
  return found;
}

DeviceList::DeviceList(std::span<const cl_device_id> handles) {
  for (cl_device_id handle : handles) {
    if (std::ranges::find(handles_, handle) == handles_.end()) {
      devices_.emplace_back(Device::from(handle));
      handles_.push_back(handle);
    }
  }
}

std::size_t DeviceList::index_of(cl_device_id handle) const {
  const auto found = std::ranges::find(handles_, handle);
  require(found != handles_.end(), CL_INVALID_DEVICE);
  return found - handles_.begin();
}

std::optional<std::size_t> DeviceList::nearest(const Device& device) const {
  if (const auto found = std::ranges::find(handles_, device.handle()); found != handles_.end()) {
    return found - handles_.begin();
  }
  return device.parent ? nearest(*device.parent) : std::nullopt;
}

DeviceList DeviceList::select(cl_uint count, const cl_device_id* handles) const {
  require((count == 0) == (handles == nullptr), CL_INVALID_VALUE);
  for (cl_device_id handle : std::span(handles, count)) {
    std::ignore = index_of(handle);
  }
  return count == 0 ? *this : DeviceList({handles, count});
}

void add_device_calls(cl_icd_dispatch& table) {
  table.clGetDeviceIDs = entry<get_devices>;
  table.clCreateSubDevices = entry<create_sub_devices>;
  table.clRetainDevice = entry<count_sub_device<Device::retain_handle>>;
  table.clReleaseDevice = entry<count_sub_device<Device::release_handle>>;
}

}  // namespace tandem::opencl
