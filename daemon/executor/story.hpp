// What became of one node and why, for the job's plan and timeline.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"

namespace tandem::daemon {

struct Story {
  /// Work that was done for the node, in nanoseconds of CLOCK_MONOTONIC.
  struct Span {
    enum class Kind : std::uint8_t { run, to_device, from_device };

    Kind kind;
    scheduler::DeviceId device;
    std::uint64_t started;
    std::uint64_t ended;
    /// Which part of the node, as in "rows 0 to 511". Empty for all of it.
    std::string part = {};
  };

  /// The first node of the chain that it ran in, if it ran in one. That node's story has the chain's spans.
  scheduler::NodeId chain = scheduler::no_node;
  /// Likewise, the first of the nodes that became one kernel with it.
  scheduler::NodeId fusion = scheduler::no_node;
  /// Decisions, for the kernel's author: "not split: it has atomics".
  std::vector<std::string> remarks;
  std::vector<Span> spans;
  /// For a chain's first node: the whole allocations that the chain did not have to keep, fused away or not.
  std::vector<scheduler::Range> temporaries;
};

}  // namespace tandem::daemon
