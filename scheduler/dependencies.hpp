#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"
#include "scheduler/interval_map.hpp"

namespace tandem::scheduler {

/// Whose turn it is. Nodes that have ended are forgotten, so the cost of a node depends only on the unfinished ones.
class Dependencies {
 public:
  /// A node that is `after` an older failure than these runs of failures goes ahead, guarded by poison alone.
  static constexpr std::size_t remembered_failures = std::size_t{1} << 16;

  struct Ready {
    NodeId node;
    /// If a node in `after` failed: the node that failed first.
    NodeId failed_cause;
  };

  /// Adds a node with one hold on it. It follows `after`, `behind`, and every earlier node whose declared accesses
  /// overlap its own unless both only read. Ids increase, and name only earlier nodes.
  void add(NodeId node, std::span<const NodeId> after, std::span<const NodeId> behind, Footprint declared);

  /// Makes a node that is still held run behind another, which may have ended.
  void add_edge(NodeId earlier, NodeId later) { follow(earlier, later, unfinished_.at(later), false); }

  /// A node is ready once all that it follows has ended and every hold has been let go.
  void hold(NodeId node);
  void let_go(NodeId node);
  std::optional<Ready> next_ready();
  [[nodiscard]] bool has_ready() const { return !ready_.empty(); }

  /// Calls `look(follower, awaited)` for each node that waits for an unfinished one, with the number of nodes and holds
  /// that it waits for in all.
  template <typename Look>
  void visit_followers(NodeId node, Look look) const {
    for (const Edge& edge : unfinished_.at(node).followers) {
      look(edge.follower, unfinished_.at(edge.follower).awaited);
    }
  }
  /// Whether a node in its `after` has failed so far.
  [[nodiscard]] bool follows_failure(NodeId node) const { return unfinished_.at(node).failed_cause != no_node; }

  /// Ends a node that was ready. `failed_cause` is no_node on success.
  void end(NodeId node, NodeId failed_cause);

  /// How much is remembered, in entries.
  [[nodiscard]] std::size_t size() const;

 private:
  struct Edge {
    NodeId follower;
    bool needs_success;
  };
  struct Vertex {
    std::uint64_t awaited = 1;
    NodeId failed_cause = no_node;
    std::vector<Edge> followers;
  };
  /// The last node to declare a write to some bytes, and the readers since. They may have ended.
  struct Users {
    NodeId writer = no_node;
    std::vector<NodeId> readers;
    bool operator==(const Users&) const = default;
  };

  bool follow(NodeId earlier, NodeId node, Vertex& vertex, bool needs_success);
  void follow_users(NodeId node, Vertex& vertex, const Use& use);
  void drop_ended(std::vector<NodeId>& nodes) const;
  void prune();
  void count_down(NodeId node, Vertex& vertex);

  std::unordered_map<NodeId, Vertex> unfinished_;
  std::deque<Ready> ready_;
  IntervalMap<Users> users_;
  std::size_t prune_at_ = 0;
  /// The causes of failed nodes, by id.
  IntervalMap<NodeId> failures_;
};

}  // namespace tandem::scheduler
