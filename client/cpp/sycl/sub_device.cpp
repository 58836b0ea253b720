// Sub-devices: runs of the CPU's compute units.
#include <algorithm>

#include "client/cpp/core/devices.hpp"
#include "client/cpp/sycl/runtime.hpp"

namespace sycl {
namespace {

using detail::client::Domain;
using info::partition_affinity_domain;
using info::partition_property;

bool can_partition(const device& whole) {
  return detail::client::can_partition(detail::describe(whole), whole.state()->units);
}

void check_can_partition(const device& whole) {
  if (!can_partition(whole)) {
    detail::fail(errc::feature_not_supported, "only a CPU with several compute units has sub-devices");
  }
}

[[noreturn]] void refuse_count(const device& whole) {
  throw exception(errc::invalid, "each sub-device needs a compute unit or more, and the device has " +
                                     std::to_string(whole.state()->units.count));
}

template <typename Size>
std::vector<device> divide(const device& whole, const std::vector<Size>& sizes, partition_property how,
                           partition_affinity_domain domain = partition_affinity_domain::not_applicable) {
  const detail::DeviceState& parent = *whole.state();
  std::vector<device> parts;
  std::uint32_t used = 0;
  for (const Size size : sizes) {
    if (size > parent.units.count - used) {
      refuse_count(whole);
    }
    if (size > 0) {
      const detail::client::ComputeUnits units{parent.units.first + used, static_cast<std::uint32_t>(size)};
      parts.emplace_back(detail::Internal{}, std::make_shared<const detail::DeviceState>(detail::DeviceState{
                                                 parent.listed, parent.kind, units, whole, how, domain}));
      used += size;
    }
  }
  return parts;
}

}  // namespace

std::vector<device> device::divide_equally(size_t count) const {
  check_can_partition(*this);
  if (count == 0 || count > state()->units.count) {
    refuse_count(*this);
  }
  return divide(*this, std::vector(state()->units.count / count, count), partition_property::partition_equally);
}

std::vector<device> device::divide_by_counts(const std::vector<size_t>& counts) const {
  check_can_partition(*this);
  return divide(*this, counts, partition_property::partition_by_counts);
}

std::vector<device> device::divide_by_domain(partition_affinity_domain domain) const {
  check_can_partition(*this);
  if (domain == partition_affinity_domain::next_partitionable) {
    const bool by_node = next_partitionable(state()->listed, state()->units) == Domain::numa_node;
    domain = by_node ? partition_affinity_domain::numa : partition_affinity_domain::L3_cache;
  } else if (domain != partition_affinity_domain::numa && domain != partition_affinity_domain::L3_cache) {
    detail::fail(errc::feature_not_supported, "the CPU's affinity domains are NUMA nodes and L3 caches");
  }
  const Domain shared = domain == partition_affinity_domain::numa ? Domain::numa_node : Domain::l3_cache;
  return divide(*this, domain_sizes(state()->listed, state()->units, shared),
                partition_property::partition_by_affinity_domain, domain);
}

device info::device::parent_device::query(const sycl::device& owner) {
  if (const auto& parent = owner.state()->parent) {
    return *parent;
  }
  detail::fail(errc::invalid, "the device is no sub-device, and so has no parent");
}

std::uint32_t info::device::partition_max_sub_devices::query(const sycl::device& owner) {
  return can_partition(owner) ? owner.state()->units.count : 0;
}

auto info::device::partition_properties::query(const sycl::device& owner) -> return_type {
  using enum partition_property;
  return can_partition(owner) ? return_type{partition_equally, partition_by_counts, partition_by_affinity_domain}
                              : return_type{};
}

auto info::device::partition_affinity_domains::query(const sycl::device& owner) -> return_type {
  using enum partition_affinity_domain;
  return can_partition(owner) ? return_type{numa, L3_cache, next_partitionable} : return_type{};
}

partition_property info::device::partition_type_property::query(const sycl::device& owner) {
  return owner.state()->partition;
}

partition_affinity_domain info::device::partition_type_affinity_domain::query(const sycl::device& owner) {
  return owner.state()->domain;
}

}  // namespace sycl
