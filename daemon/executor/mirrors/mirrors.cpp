#include "daemon/executor/mirrors/mirrors.hpp"

#include <unordered_set>

namespace tandem::daemon {
namespace {

using scheduler::NodeId;
using scheduler::Range;

/// Ranges that lie this close cross a GPU's link faster as one.
constexpr std::uint64_t widest_bridged_gap = std::uint64_t{64} << 10;

}  // namespace

std::vector<const Node*> Mirrors::followers(const Node& node, std::size_t most) const {
  std::vector<const Node*> found;
  std::unordered_set<NodeId> seen;
  const auto add_followers = [&](NodeId of) {
    dependencies_.visit_followers(of, [&](NodeId id, std::uint64_t /*awaited*/) {
      if (found.size() < most && seen.insert(id).second && !std::holds_alternative<GateWork>(nodes_.at(id).work)) {
        found.push_back(&nodes_.at(id));
      }
    });
  };
  add_followers(node.id);
  for (std::size_t next = 0; next < found.size() && found.size() < most; ++next) {
    add_followers(found[next]->id);
  }
  return found;
}

void Mirrors::start_errand(NodeId id, const scheduler::IntervalMap<bool>& ranges, scheduler::Write write,
                           decltype(Node::work) work) {
  Node& errand = nodes_[id];
  errand.id = id;
  errand.work = std::move(work);
  ranges.visit({0, UINT64_MAX}, [&](Range range, bool) {
    visit(range, [&](Mirror& mirror, Range part) {
      Range* const last = errand.footprint.empty() ? nullptr : &errand.footprint.back().range;
      if (last != nullptr && mirror.allocation.range.contains(*last) && part.begin - last->end <= widest_bridged_gap) {
        last->end = part.end;
      } else {
        errand.use(mirror.allocation, {part, true, write});
      }
    });
  });
  dispatcher_.start(errand);
}

void Mirrors::check_errand(const Node& errand) {
  if (errand.failure) {
    throw std::runtime_error("shared memory could not be brought back from a device: " + errand.failure->message);
  }
}

void Mirrors::end_errand(NodeId id) {
  const auto errand = nodes_.extract(id);
  for (scheduler::Allocation* allocation : errand.mapped().allocations) {
    allocations_.stop_using(*allocation);
  }
}

}  // namespace tandem::daemon
