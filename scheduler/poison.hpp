#pragma once

#include <cstddef>
#include <cstdint>

#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"
#include "scheduler/interval_map.hpp"

namespace tandem::scheduler {

/// The bytes that a failed node may have left half written, each with the node that failed first.
class Poison {
 public:
  /// Past this many runs, changes are rounded to pages on the side of more poison, which bounds the memory used.
  static constexpr std::size_t exact_runs = std::size_t{1} << 16;
  static constexpr std::uint64_t page_bytes = 4096;

  /// The cause of some poisoned byte that the footprint reads, or no_node.
  [[nodiscard]] NodeId cause_read_by(Footprint footprint) const;

  /// A failure poisons all that may be written. Success, with no_node, cleans what must be.
  void node_ended(Footprint footprint, NodeId failed_cause);
  /// For bytes whose content is dead.
  void clean(Range range);

  [[nodiscard]] bool empty() const { return causes_.empty(); }
  [[nodiscard]] std::size_t runs() const { return causes_.runs(); }

 private:
  IntervalMap<NodeId> causes_;
};

}  // namespace tandem::scheduler
