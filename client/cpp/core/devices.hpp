// Which devices SYCL and OpenCL list, and how they divide the CPU.
#pragma once

#include <cstdint>
#include <vector>

#include "client/cpp/core/job.hpp"

namespace tandem::client {

struct OfferedDevice {
  const v1::Device* listed;
  /// What programs take it for.
  v1::DeviceKind kind;
};

/// The default device comes first. `node_as_gpu` offers that one as a GPU.
inline std::vector<OfferedDevice> offered_devices(const v1::NodeInfo& node, bool node_as_gpu) {
  std::vector<OfferedDevice> devices;
  for (const v1::Device& listed : node.devices()) {
    if (node_as_gpu && listed.index() == 0) {
      devices.push_back({&listed, v1::DEVICE_KIND_GPU});
    }
    if (!node_as_gpu || listed.kind() != v1::DEVICE_KIND_NODE) {
      devices.push_back({&listed, listed.kind()});
    }
  }
  return devices;
}

inline bool can_partition(const v1::Device& device, ComputeUnits units) {
  return device.unit_places_size() > 0 && units.count > 1;
}

enum class Domain : std::uint8_t { numa_node, l3_cache };

/// The lengths of the runs among `units` that share a domain.
inline std::vector<std::uint32_t> domain_sizes(const v1::Device& cpu, ComputeUnits units, Domain domain) {
  const auto domain_of = [&](std::uint32_t unit) {
    const v1::UnitPlace& place = cpu.unit_places(static_cast<int>(unit));
    return domain == Domain::numa_node ? place.numa_node() : place.l3_cache();
  };
  std::vector<std::uint32_t> sizes;
  for (std::uint32_t unit = units.first; unit < units.first + units.count; ++unit) {
    if (sizes.empty() || domain_of(unit) != domain_of(unit - 1)) {
      sizes.push_back(0);
    }
    ++sizes.back();
  }
  return sizes;
}

/// The widest kind of domain that may divide `units`.
inline Domain next_partitionable(const v1::Device& cpu, ComputeUnits units) {
  return domain_sizes(cpu, units, Domain::numa_node).size() > 1 ? Domain::numa_node : Domain::l3_cache;
}

}  // namespace tandem::client
