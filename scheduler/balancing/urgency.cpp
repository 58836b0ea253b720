#include "scheduler/balancing/urgency.hpp"

#include <algorithm>
#include <vector>

namespace tandem::scheduler {

double Urgency::of(NodeId node) {
  if (++questions_ > known_.size() / 2) {
    questions_ = 0;
    known_ = {};
  }
  // A node stays on the stack until all its followers are known.
  for (std::vector<NodeId> stack{node}; !stack.empty();) {
    const NodeId top = stack.back();
    const std::size_t depth = stack.size();
    double heaviest = 0;
    if (!known_.contains(top)) {
      dependencies_.visit_followers(top, [&](NodeId follower, auto) {
        if (const auto found = known_.find(follower); found != known_.end()) {
          heaviest = std::max(heaviest, found->second);
        } else {
          stack.push_back(follower);
        }
      });
    }
    if (stack.size() == depth) {
      known_.try_emplace(top, heaviest + weight_(top));
      stack.pop_back();
    }
  }
  return known_.at(node);
}

}  // namespace tandem::scheduler
