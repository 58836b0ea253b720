#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tandem::daemon {

/// One hardware thread.
struct Processor {
  /// The operating system's number.
  std::uint32_t number = 0;
  /// Its package, NUMA node, L3 cache and core. The longer two processors agree, the nearer they are.
  std::array<std::uint32_t, 4> domains{};
  /// Which of the CPU device's compute units it is.
  std::uint32_t unit = 0;

  /// The operating system's number.
  [[nodiscard]] std::uint32_t numa_node() const { return domains[1]; }
};

struct Machine {
  /// Those on which this process may run.
  std::vector<Processor> processors;
  std::string model;
  std::string vendor;
  std::uint64_t memory_bytes = 0;
  std::uint64_t cache_bytes = 0;
};

/// This machine, or else the one that `synthetic` describes in hwloc's notation.
Machine read_topology(const std::string& synthetic = {});

inline std::vector<Processor> usable_processors() { return read_topology().processors; }

}  // namespace tandem::daemon
