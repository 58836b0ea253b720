#include "scheduler/allocations.hpp"

#include "scheduler/queue.hpp"

namespace tandem::scheduler {

void Allocations::remove(const Allocation& allocation) { by_end_.erase(std::uint64_t{allocation.range.end}); }

Allocation* Allocations::touching(Range range) {
  const auto found = by_end_.lower_bound(range.begin);
  return found != by_end_.end() && found->second.range.begin <= range.end ? &found->second : nullptr;
}

Allocation* Allocations::find(std::uint64_t address, NodeId node) {
  Allocation* allocation = touching({address, address});
  return allocation != nullptr && allocation->seen_by(node) ? allocation : nullptr;
}

void Allocations::stop_using(Allocation& allocation) {
  --allocation.users;
  consider_release(allocation);
}

void Allocations::reach(NodeId node, Reach reach) { fence(reach).nodes.insert(node); }

void Allocations::stop_reaching(NodeId node, Reach reach) {
  Fence& left = fence(reach);
  left.nodes.erase(node);
  while (!left.releases.empty() && !left.blocks(left.releases.begin()->first)) {
    consider_release(*left.releases.extract(left.releases.begin()).mapped());
  }
}

void Allocations::request_release(Allocation& allocation, NodeId release) {
  allocation.release = release;
  consider_release(allocation);
}

std::optional<Reach> Allocations::blocking_reach(const Allocation& allocation) const {
  for (const Reach reach : {Reach::everything, Reach::all_usm}) {
    if (fences_[static_cast<std::size_t>(reach)].blocks(allocation.release) &&
        (reach == Reach::everything || allocation.kind != AllocationKind::buffer)) {
      return reach;
    }
  }
  return std::nullopt;
}

void Allocations::consider_release(Allocation& allocation) {
  if (allocation.release == no_node || allocation.users > 0) {
    return;
  }
  if (const std::optional<Reach> reach = blocking_reach(allocation)) {
    fence(*reach).releases.emplace(allocation.release, &allocation);
  } else {
    allocation.condemned = true;
    releasable_.push_back(allocation.release);
  }
}

std::optional<NodeId> Allocations::next_releasable() { return take_first(releasable_); }

}  // namespace tandem::scheduler
