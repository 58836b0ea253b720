#include "daemon/executor/chaining/chainer.hpp"

#include <numeric>

#include "daemon/executor/chaining/chain_node.hpp"
#include "scheduler/queue.hpp"

namespace tandem::daemon {
namespace {

using scheduler::NodeId;

/// Gives the members times that follow one another and make up the chain's.
void share_out_time(const Node& chain, const ChainWork& work, Nodes& nodes) {
  std::vector<double> shares = work.shares;
  if (shares.size() != work.launches.size() || std::reduce(shares.begin(), shares.end()) <= 0) {
    shares.assign(work.launches.size(), 1);
  }
  const double scale = static_cast<double>(chain.ended - chain.started) / std::reduce(shares.begin(), shares.end());
  double elapsed = 0;
  const auto now = [&] { return std::min(chain.started + static_cast<std::uint64_t>(elapsed), chain.ended); };
  for (std::size_t launch = 0; launch < shares.size(); ++launch) {
    for (const NodeId origin : work.origins[launch]) {
      Node& member = nodes.at(origin);
      member.started = member.started == 0 ? now() : member.started;
      elapsed += shares[launch] * scale / static_cast<double>(work.origins[launch].size());
      member.ended = now();
      member.device = chain.device;
    }
  }
}

/// The members end after the whole chain has run, by when a later one may have given dead memory new content.
void revive_reused_memory(std::span<const NodeId> members, Nodes& nodes) {
  for (std::size_t index = 0; index < members.size(); ++index) {
    std::erase_if(nodes.at(members[index]).last_use_of, [&](scheduler::Range dead) {
      return std::ranges::any_of(members.subspan(index + 1), [&](NodeId later) {
        return std::ranges::count(nodes.at(later).allocations, dead, &scheduler::Allocation::range) > 0;
      });
    });
  }
}

void tell_stories(const Node& chain, const ChainWork& work, Nodes& nodes) {
  for (const std::vector<NodeId>& origins : work.origins) {
    for (const NodeId origin : origins) {
      if (Story* story = nodes.at(origin).story.get()) {
        story->chain = chain.id;
        story->fusion = origins.size() > 1 ? origins.front() : story->fusion;
      }
    }
  }
}

}  // namespace

void Chainer::start(Node& node) {
  if (!carried_out_.empty() && carried_out_.erase(node.id) > 0) {
    return ended_.push_back(&node);
  }
  const bool alone = !alone_.empty() && alone_.erase(node.id) > 0;
  if (alone || !gatherer_.is_worth_chaining(node)) {
    return dispatcher_.start(node);
  }
  std::vector<Member> members = gatherer_.gather(node);
  if (members.empty()) {
    dependencies_.hold(node.id);
    awaiting_analysis_.push_back(node.id);
  } else if (members.size() == 1) {
    dispatcher_.start(node);
  } else {
    start_chain(node, members);
  }
}

void Chainer::kernel_analysed() {
  for (const NodeId node : std::exchange(awaiting_analysis_, {})) {
    dependencies_.let_go(node);
  }
}

void Chainer::start_chain(Node& first, std::span<Member> members) {
  Node chain = make_chain_node(members, allocations_);
  Running& running = running_[first.id];
  for (const Member& member : members) {
    running.members.push_back(member.node->id);
  }
  chain.story = std::move(first.story);
  if (chain.story) {
    chain.story->temporaries = std::get<ChainWork>(chain.work).temporaries;
  }
  running.first = std::exchange(first, std::move(chain));
  dispatcher_.start(first);
}

Node* Chainer::next_ended() {
  if (const auto member = scheduler::take_first(ended_)) {
    return *member;
  }
  while (Node* node = dispatcher_.next_ended()) {
    if (!std::holds_alternative<ChainWork>(node->work) || dissolve(*node)) {
      gatherer_.learn(*node);
      return node;
    }
    dispatcher_.start(*node);
  }
  return nullptr;
}

bool Chainer::dissolve(Node& first) {
  Running running = std::move(running_.extract(first.id).mapped());
  Node chain = std::exchange(first, std::move(running.first));
  first.story = std::move(chain.story);
  for (scheduler::Allocation* allocation : chain.allocations) {
    allocations_.stop_using(*allocation);
  }

  const auto& work = std::get<ChainWork>(chain.work);
  const auto others = std::span(running.members).subspan(1);
  if (chain.failure && !work.begun) {
    alone_.insert(others.begin(), others.end());
    return false;
  }
  carried_out_.insert(others.begin(), others.end());
  revive_reused_memory(running.members, nodes_);
  tell_stories(chain, work, nodes_);
  if (chain.failure) {
    first.failure = std::move(chain.failure);
    for (const NodeId member : others) {
      nodes_.at(member).fail(v1::ERROR_CODE_POISONED, "it ran in one chain with an earlier node, which failed",
                             first.failure->cause);
    }
    return true;
  }
  share_out_time(chain, work, nodes_);
  status_.nodes_chained += running.members.size();
  for (const std::vector<NodeId>& origins : work.origins) {
    status_.nodes_fused += origins.size() > 1 ? origins.size() : 0;
  }
  for (const NodeId member : others) {
    gatherer_.learn(nodes_.at(member));
  }
  return true;
}

}  // namespace tandem::daemon
