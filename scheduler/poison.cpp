#include "scheduler/poison.hpp"

namespace tandem::scheduler {
namespace {

std::uint64_t page_below(std::uint64_t address) { return address / Poison::page_bytes * Poison::page_bytes; }
std::uint64_t page_above(std::uint64_t address) { return page_below(address + Poison::page_bytes - 1); }

}  // namespace

NodeId Poison::cause_read_by(Footprint footprint) const {
  NodeId first = no_node;
  for (const Use& use : footprint) {
    if (use.reads) {
      causes_.visit(use.range, [&](Range, NodeId cause) { first = first == no_node ? cause : std::min(first, cause); });
    }
  }
  return first;
}

void Poison::node_ended(Footprint footprint, NodeId failed_cause) {
  for (const Use& use : footprint) {
    if (failed_cause == no_node) {
      if (use.write == Write::must) {
        clean(use.range);
      }
    } else if (use.writes() && !use.range.empty()) {
      const Range pages{page_below(use.range.begin), page_above(use.range.end)};
      causes_.assign(runs() < exact_runs ? use.range : pages, failed_cause);
    }
  }
}

void Poison::clean(Range range) {
  if (!empty()) {
    causes_.assign(runs() < exact_runs ? range : Range{page_above(range.begin), page_below(range.end)}, no_node);
  }
}

}  // namespace tandem::scheduler
