#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "daemon/devices/cpu/topology.hpp"

namespace tandem::daemon {

/// Which worker runs where, which share it starts on, and whom it robs.
struct Team {
  explicit Team(std::vector<Processor> granted);

  /// By worker: one thread of every core, neighbours together, and then the cores' further threads. So work that needs
  /// few workers gets whole cores that share a cache.
  std::vector<Processor> processors;
  /// By worker: itself, and then all the others, nearest first.
  std::vector<std::vector<std::uint32_t>> neighbours;
  /// The workers in the order of their shares of a task. Those of one core, cache, node or package come together, so
  /// they work on neighbouring data.
  std::vector<std::uint32_t> share_order;
  /// The NUMA nodes in that order, and how many workers each has.
  struct NumaNode {
    std::uint32_t number;
    std::size_t workers;
  };
  std::vector<NumaNode> nodes;

  [[nodiscard]] std::size_t size() const { return processors.size(); }
};

}  // namespace tandem::daemon
