#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "daemon/devices/cpu/topology.hpp"

namespace tandem::daemon {

/// Which worker runs where, and whom it robs.
struct Team {
  explicit Team(std::vector<Processor> granted);

  /// By worker: one thread of every core, neighbours together, and then the cores' further threads. So work that needs
  /// few workers gets whole cores that share a cache.
  std::vector<Processor> processors;
  /// By worker: itself, and then all the others, nearest first.
  std::vector<std::vector<std::uint32_t>> neighbours;

  [[nodiscard]] std::size_t size() const { return processors.size(); }
};

}  // namespace tandem::daemon
