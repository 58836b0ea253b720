#pragma once

#include <cstddef>
#include <functional>
#include <unordered_map>

#include "scheduler/dependencies.hpp"

namespace tandem::scheduler {

/// How much work waits for a node, along the heaviest path of its followers.
///
/// Answers are remembered, and go a little stale as the graph grows. They are worked out afresh seldom enough that each
/// question costs a few steps on average, however large the graph.
class Urgency {
 public:
  /// `weight` tells a node's own work, in any unit.
  Urgency(const Dependencies& dependencies, std::function<double(NodeId)> weight)
      : dependencies_(dependencies), weight_(std::move(weight)) {}

  /// For an unfinished node. Includes its own work.
  double of(NodeId node);

 private:
  const Dependencies& dependencies_;
  std::function<double(NodeId)> weight_;
  std::unordered_map<NodeId, double> known_;
  std::size_t questions_ = 0;
};

}  // namespace tandem::scheduler
