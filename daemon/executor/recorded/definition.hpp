#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "daemon/executor/programs.hpp"
#include "scheduler/footprint.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::daemon {

/// A recorded graph as its client defined it. Its form has been checked, but not the memory that it names.
struct Definition {
  /// Takes the command's content. Throws if it breaks the stream.
  Definition(v1::DefineGraph& command, const Programs& programs);

  [[nodiscard]] bool is_streamed() const { return !slots.empty(); }

  v1::Graph content;
  /// The allocations of each frame of a stream.
  std::vector<std::vector<scheduler::Range>> slots;
  /// By the client's numbers, which it may give up before the graph.
  std::unordered_map<std::uint64_t, std::shared_ptr<Kernel>> kernels;
  /// Roughly the memory that it takes, with one plan and one replay under way.
  std::size_t weight = 0;
};

}  // namespace tandem::daemon
