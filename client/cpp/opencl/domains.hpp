#pragma once

#include <cstdint>
#include <vector>

#include "client/cpp/core/job.hpp"

namespace tandem::opencl {

/// The lengths of the runs among `units` that share a NUMA node or a cache, whichever `domain` returns.
inline std::vector<std::uint32_t> domain_sizes(const v1::Device& cpu, client::ComputeUnits units,
                                               std::uint32_t (v1::UnitPlace::*domain)() const) {
  const auto domain_of = [&](std::uint32_t unit) { return (cpu.unit_places(static_cast<int>(unit)).*domain)(); };
  std::vector<std::uint32_t> sizes;
  for (std::uint32_t unit = units.first; unit < units.first + units.count; ++unit) {
    if (sizes.empty() || domain_of(unit) != domain_of(unit - 1)) {
      sizes.push_back(0);
    }
    ++sizes.back();
  }
  return sizes;
}

}  // namespace tandem::opencl
