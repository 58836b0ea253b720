#include "scheduler/dependencies.hpp"

#include "scheduler/queue.hpp"

namespace tandem::scheduler {
namespace {

constexpr std::size_t fewest_runs_to_prune = 256;

}  // namespace

void Dependencies::add(NodeId node, std::span<const NodeId> after, std::span<const NodeId> behind, Footprint declared) {
  Vertex& vertex = unfinished_[node];
  for (const NodeId earlier : after) {
    if (!follow(earlier, node, vertex, true) && vertex.failed_cause == no_node) {
      vertex.failed_cause = failures_.at(number(earlier));
    }
  }
  for (const NodeId earlier : behind) {
    follow(earlier, node, vertex, false);
  }
  for (const Use& use : declared) {
    follow_users(node, vertex, use);
  }
  if (users_.runs() > prune_at_) {
    prune();
  }
}

bool Dependencies::follow(NodeId earlier, NodeId node, Vertex& vertex, bool needs_success) {
  const auto found = unfinished_.find(earlier);
  if (found == unfinished_.end() || earlier == node) {
    return false;
  }
  std::vector<Edge>& followers = found->second.followers;
  // Edges that need success are made first, so a repeat adds nothing.
  if (followers.empty() || followers.back().follower != node) {
    followers.push_back({node, needs_success});
    ++vertex.awaited;
  }
  return true;
}

void Dependencies::follow_users(NodeId node, Vertex& vertex, const Use& use) {
  users_.update(use.range, [&](Users& users) {
    follow(users.writer, node, vertex, false);
    if (use.writes()) {
      for (const NodeId reader : users.readers) {
        follow(reader, node, vertex, false);
      }
      users.writer = node;
      users.readers.clear();
      return;
    }
    if (users.readers.size() == users.readers.capacity()) {
      drop_ended(users.readers);
      users.readers.reserve(2 * users.readers.size());
    }
    users.readers.push_back(node);
  });
}

void Dependencies::drop_ended(std::vector<NodeId>& nodes) const {
  std::erase_if(nodes, [&](NodeId node) { return !unfinished_.contains(node); });
}

void Dependencies::prune() {
  users_.update_stored([&](Users& users) {
    if (!unfinished_.contains(users.writer)) {
      users.writer = no_node;
    }
    drop_ended(users.readers);
  });
  prune_at_ = std::max(fewest_runs_to_prune, 2 * users_.runs());
}

void Dependencies::hold(NodeId node) { ++unfinished_.at(node).awaited; }

void Dependencies::let_go(NodeId node) { count_down(node, unfinished_.at(node)); }

void Dependencies::count_down(NodeId node, Vertex& vertex) {
  if (--vertex.awaited == 0) {
    ready_.push_back({node, vertex.failed_cause});
  }
}

std::optional<Dependencies::Ready> Dependencies::next_ready() { return take_first(ready_); }

void Dependencies::end(NodeId node, NodeId failed_cause) {
  const auto ended = unfinished_.extract(node);
  for (const Edge& edge : ended.mapped().followers) {
    Vertex& follower = unfinished_.at(edge.follower);
    if (edge.needs_success && follower.failed_cause == no_node) {
      follower.failed_cause = failed_cause;
    }
    count_down(edge.follower, follower);
  }
  if (failed_cause != no_node) {
    failures_.assign({number(node), number(node) + 1}, failed_cause);
    if (failures_.runs() > remembered_failures) {
      failures_.erase_first_run();
    }
  }
}

std::size_t Dependencies::size() const {
  std::size_t entries = unfinished_.size() + failures_.runs();
  users_.visit({0, UINT64_MAX}, [&](Range, const Users& users) { entries += 1 + users.readers.size(); });
  return entries;
}

}  // namespace tandem::scheduler
