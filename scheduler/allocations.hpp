#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"

namespace tandem::scheduler {

/// The steps of recorded graphs are numbered from here, above all the client's nodes.
inline constexpr NodeId first_step{std::uint64_t{1} << 63};

/// Shared USM lives only in the host's memory. Mirrored USM moves between memories as device USM does, but the client
/// has a copy, so its content is never dead.
enum class AllocationKind : std::uint8_t { buffer, device_usm, shared_usm, mirrored_usm };

struct Allocation {
  Range range;
  AllocationKind kind = AllocationKind::buffer;
  /// Nodes from `first_node` up to but excluding `release` see it.
  NodeId first_node = no_node;
  NodeId release = no_node;
  /// Unfinished nodes that are known to touch it.
  std::uint64_t users = 0;
  /// False if there was no memory for it.
  bool backed = true;
  /// Its release waits for nothing more.
  bool condemned = false;

  /// A step has no place among the client's nodes. Its replay keeps the allocations that it needs.
  [[nodiscard]] bool seen_by(NodeId node) const {
    return node >= first_step ? !condemned : first_node <= node && (release == no_node || node < release);
  }
};

/// What a node may touch beyond the allocations that it is known to use.
enum class Reach : std::uint8_t {
  /// Its kernel has not been analysed yet.
  everything,
  /// It follows pointers of unknown origin.
  all_usm,
};

/// The job's allocations, and when each may be freed: once every earlier node that may touch it has ended.
class Allocations {
 public:
  void add(const Allocation& allocation) { by_end_.emplace(allocation.range.end, allocation); }
  void remove(const Allocation& allocation);
  /// The lowest allocation that holds or ends at some address from `range.begin` to `range.end`, released or not.
  Allocation* touching(Range range);
  /// The allocation that holds `address` or ends at it, as `node` sees them.
  Allocation* find(std::uint64_t address, NodeId node);

  template <typename Look>
  void visit_usm(NodeId node, Look look) {
    for (auto& [end, allocation] : by_end_) {
      if (allocation.kind != AllocationKind::buffer && allocation.backed && allocation.seen_by(node)) {
        look(allocation);
      }
    }
  }

  static void use(Allocation& allocation) { ++allocation.users; }
  void stop_using(Allocation& allocation);
  void reach(NodeId node, Reach reach);
  void stop_reaching(NodeId node, Reach reach);

  /// `release` comes out of next_releasable() once no earlier node can touch the allocation.
  void request_release(Allocation& allocation, NodeId release);
  std::optional<NodeId> next_releasable();
  /// Whether its release has been requested, and nothing but its counted users can touch it before that.
  [[nodiscard]] bool released_after_users(const Allocation& allocation) const {
    return allocation.release != no_node && !blocking_reach(allocation);
  }

 private:
  /// The nodes with one Reach, and the releases that wait for the older ones among them.
  struct Fence {
    std::set<NodeId> nodes;
    std::map<NodeId, Allocation*> releases;

    [[nodiscard]] bool blocks(NodeId release) const { return !nodes.empty() && *nodes.begin() < release; }
  };

  Fence& fence(Reach reach) { return fences_[static_cast<std::size_t>(reach)]; }
  [[nodiscard]] std::optional<Reach> blocking_reach(const Allocation& allocation) const;
  void consider_release(Allocation& allocation);

  std::map<std::uint64_t, Allocation> by_end_;
  std::array<Fence, 2> fences_;
  std::deque<NodeId> releasable_;
};

}  // namespace tandem::scheduler
