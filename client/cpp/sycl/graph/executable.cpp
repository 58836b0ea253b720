#include "client/cpp/sycl/graph/executable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <queue>

namespace sycl::detail {
namespace {

namespace property = ext::oneapi::experimental::property;

/// Keeps the order in which the nodes were added, as far as the edges allow.
std::vector<size_t> running_order(const NodeStates& nodes) {
  std::vector<size_t> awaited;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (const auto& node : nodes) {
    if (awaited.emplace_back(node->predecessors.size()) == 0) {
      ready.push(node->index);
    }
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t successor : nodes[order.back()]->successors) {
      if (--awaited[successor] == 0) {
        ready.push(successor);
      }
    }
  }
  if (order.size() != nodes.size()) {
    fail(errc::invalid, "the graph has a cycle");
  }
  return order;
}

bool is_updatable(NodeType type) {
  constexpr std::array types{NodeType::empty,    NodeType::kernel,           NodeType::host_task,
                             NodeType::subgraph, NodeType::ext_tandem_while, NodeType::ext_tandem_if};
  return std::ranges::count(types, type) > 0;
}

}  // namespace

ExecutableState::ExecutableState(const GraphState& source, const property_list& properties)
    : scope_(source.scope),
      properties_(properties),
      allocations_(source.allocations()),
      bulk_(source.bulk()),
      running_order_(running_order(source.nodes())) {
  for (const auto& node : source.nodes()) {
    members_.push_back({node, node->command().type(), node->predecessors, node->command().steps()});
  }
}

// ----------------------------------------------------------------------------------------------------------- Updating

void ExecutableState::check_updatable() const {
  if (!properties_.has_property<property::graph::updatable>()) {
    fail(errc::invalid, "the graph was not finalised with property::graph::updatable");
  }
}

void ExecutableState::update(const NodeStates& changed) {
  check_updatable();
  const std::lock_guard lock(mutex_);
  for (const auto& node : changed) {
    if (node->index >= members_.size() || members_[node->index].origin.lock() != node) {
      fail(errc::invalid, "the node is not part of the executable graph");
    }
    if (const NodeType type = node->command().type(); type == NodeType::async_malloc || type == NodeType::async_free) {
      fail(errc::invalid, "a node that allocates or frees cannot be updated");
    }
  }
  for (const auto& node : changed) {
    // Other kinds of node cannot have changed.
    if (Member& member = members_[node->index]; member.type == NodeType::kernel || member.type == NodeType::host_task) {
      member.steps = node->command().steps();
      parts_.clear();
    }
  }
}

void ExecutableState::update(const GraphState& source) {
  check_updatable();
  const std::lock_guard lock(mutex_);
  if (source.scope != scope_) {
    fail(errc::invalid, "the source of the update is for another context or device");
  }
  if (bulk_.has_allocations || source.bulk().has_allocations) {
    fail(errc::invalid, "a graph that owns allocations cannot take part in a whole-graph update");
  }
  if (source.nodes().size() != members_.size()) {
    throw exception(errc::invalid, fmt::format("the source of the update has {} nodes, and the graph has {}",
                                               source.nodes().size(), members_.size()));
  }
  for (const auto& node : source.nodes()) {
    const Member& member = members_[node->index];
    if (!is_updatable(node->command().type())) {
      throw exception(errc::invalid, fmt::format("node {} is a copy, fill or hint, which a whole-graph update cannot "
                                                 "change",
                                                 node->index));
    }
    if (node->command().type() != member.type || node->predecessors != member.predecessors) {
      throw exception(errc::invalid,
                      fmt::format("node {} of the update's source differs in its type or edges", node->index));
    }
  }
  for (const auto& node : source.nodes()) {
    members_[node->index].steps = node->command().steps();
  }
  bulk_ = source.bulk();
  parts_.clear();
}

// ----------------------------------------------------------------------------------------------------------- Contents

void ExecutableState::check_same_scope(const queue& target) const {
  if (!scope_.admits(target.state()->owner, target.state()->target) &&
      !GraphScope{target.state()->owner, target.state()->target}.admits(scope_.owner, scope_.target)) {
    fail(errc::invalid, "the graph was made for another context or device");
  }
}

Bulk ExecutableState::bulk() const {
  const std::lock_guard lock(mutex_);
  return bulk_;
}

std::vector<Step> ExecutableState::flatten() const {
  std::vector<Step> steps;
  std::vector<size_t> last_steps(members_.size());
  for (const size_t index : running_order_) {
    const size_t first = steps.size();
    for (const Step& step : members_[index].steps) {
      for (size_t& earlier : steps.emplace_back(step).after) {
        earlier += first;
      }
    }
    for (const size_t predecessor : members_[index].predecessors) {
      steps[first].after.push_back(last_steps[predecessor]);
    }
    last_steps[index] = steps.size() - 1;
  }
  return steps;
}

std::vector<Step> ExecutableState::steps() const {
  const std::lock_guard lock(mutex_);
  return flatten();
}

Part ExecutableState::as_one_part(const char* what, std::span<const OwnedMemory* const> outputs) const {
  std::vector<GraphAllocation> inner = allocations_;
  std::erase_if(inner, [&](const GraphAllocation& each) { return std::ranges::count(outputs, each.memory.get()) > 0; });
  std::vector<Part> parts = cut_into_parts(steps(), inner);
  if (parts.size() > 1 || !std::holds_alternative<v1::Graph>(parts.front().work)) {
    throw exception(errc::feature_not_supported,
                    fmt::format("{} runs without the client, so it cannot hold host tasks, copies to or from the "
                                "program's own memory, or fills and reshaping copies of accessors with gaps",
                                what));
  }
  return std::move(parts.front());
}

OwnedMemories ExecutableState::memory() const {
  OwnedMemories all;
  for (const GraphAllocation& allocation : allocations_) {
    all.push_back(allocation.memory);
  }
  const std::lock_guard lock(mutex_);
  for (const Member& member : members_) {
    for (const Step& step : member.steps) {
      all.insert(all.end(), step.memory.begin(), step.memory.end());
    }
  }
  sort_without_repeats(all);
  return all;
}

// --------------------------------------------------------------------------------------------------------- Submitting

void ExecutableState::define() {
  std::vector<Part> parts = cut_into_parts(flatten(), allocations_);
  const std::lock_guard lock(definitions_mutex_);
  on_server_.resize(std::max(on_server_.size(), parts.size()));
  for (size_t index = 0; index < parts.size(); ++index) {
    if (auto* content = std::get_if<v1::Graph>(&parts[index].work)) {
      if (!on_server_[index]) {
        on_server_[index] = std::make_unique<client::Graph>(job());
      }
      on_server_[index]->define(std::move(*content));
    }
  }
  parts_ = std::move(parts);
}

client::EventPtr ExecutableState::submit(CommandGroup& group) {
  check_same_scope(*group.owner);
  const std::lock_guard lock(mutex_);
  if (parts_.empty()) {
    define();
  }
  group.behind = latest_submission_.get();
  group.may_be_timed = properties_.has_property<property::graph::enable_profiling>();
  return latest_submission_ = parts_.size() == 1 ? submit_part(group, 0) : submit_in_parts(group);
}

client::EventPtr ExecutableState::submit_in_parts(CommandGroup& group) {
  // A buffer that has gone is found before anything is submitted.
  std::vector<Requirement> live;
  for (const Part& part : parts_) {
    std::ranges::transform(part.buffers, std::back_inserter(live), &BufferNeed::requirement);
  }
  group.action = {};
  const client::EventPtr start = group.submit();

  std::vector<client::EventPtr> outcomes;
  for (size_t index = 0; index < parts_.size(); ++index) {
    CommandGroup part;
    part.owner = group.owner;
    part.role = client::QueueRole::part;
    part.may_be_timed = false;
    part.after.push_back(start);
    for (const size_t earlier : parts_[index].after) {
      part.after.push_back(outcomes[earlier]);
    }
    outcomes.push_back(submit_part(part, index));
  }
  return job().marker(
      {.queue = group.owner->state()->core.get(), .after = outcomes, .may_be_timed = group.may_be_timed}, start);
}

client::EventPtr ExecutableState::submit_part(CommandGroup& group, size_t index) {
  const Part& part = parts_[index];
  for (const BufferNeed& need : part.buffers) {
    group.require(need.requirement());
  }
  const auto* action = std::get_if<ClientAction>(&part.work);
  if (action == nullptr) {
    return group.submit_replay(*on_server_[index]);
  }
  group.action = action->action;
  group.bytes = action->pattern;
  group.kept_until_done = part.kept.empty() ? nullptr : part.kept.front();
  return group.submit();
}

void ExecutableState::cancel_loops() {
  const std::lock_guard lock(definitions_mutex_);
  for (const auto& graph : on_server_) {
    if (graph) {
      graph->cancel_loops();
    }
  }
}

}  // namespace sycl::detail
