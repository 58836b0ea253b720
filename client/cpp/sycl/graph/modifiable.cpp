#include "client/cpp/sycl/graph/modifiable.hpp"

#include <algorithm>

#include "client/cpp/sycl/graph/executable.hpp"

namespace sycl::detail {
namespace {

namespace property = ext::oneapi::experimental::property;

size_t next_graph_id() {
  static std::atomic<size_t> latest = 0;
  return ++latest;
}

/// The graph that the queue records into, or that a dependency draws it into. Null if the command should run.
std::shared_ptr<GraphState> graph_to_record_in(CommandGroup& group) {
  QueueState& queue = *group.owner->state();
  std::shared_ptr<GraphState> graph = queue.recording_into.lock();
  queue.may_be_recording = graph != nullptr;
  if (graph || !group.for_graph) {
    return graph;
  }
  if (group.for_graph->after.empty()) {
    fail(errc::invalid, "dynamic parameters, size_from and run_on are only for the nodes of a command_graph");
  }
  graph = group.for_graph->after.front()->graph.lock();
  if (!graph || !graph->is_recording()) {
    fail(errc::invalid, "a command depends on a recorded event, but its graph is no longer recording");
  }
  graph->begin_recording(*group.owner);
  return graph;
}

}  // namespace

bool GraphScope::admits(const context& other, const device& member) const {
  const std::vector<device>& listed = owner.state()->devices;
  return other == owner &&
         (member == target || (target.is_accelerator() && std::ranges::find(listed, member) != listed.end()));
}

GraphState::GraphState(const context& owner, const device& target, const property_list& properties)
    : scope{owner, target}, id(next_graph_id()), properties_(properties), builder_(owner, target) {}

// ---------------------------------------------------------------------------------------------------------- Capturing

device GraphState::device_for(CommandGroup& group) const {
  const device chosen = graph_requests(group).member.value_or(group.owner->get_device());
  if (!scope.admits(scope.owner, chosen)) {
    fail(errc::invalid, "run_on needs a graph for the node device, and a device of its context");
  }
  return chosen;
}

RecordedCommand GraphState::capture(const std::function<void(handler&)>& command_group) {
  handler group(builder_);
  command_group(group);
  return {group.commands(), device_for(group.commands())};
}

std::optional<event> GraphState::record(CommandGroup& group) {
  std::unique_lock lock(graph_mutex());
  const std::shared_ptr<GraphState> graph = graph_to_record_in(group);
  lock.unlock();
  if (!graph) {
    return std::nullopt;
  }
  if (!graph_requests(group).arguments.empty() || !graph_requests(group).required.empty()) {
    fail(errc::invalid, "dynamic parameters are for command_graph::add, not for a queue that records");
  }
  const auto commands = std::make_shared<DynamicGroupState>(graph);
  commands->commands.emplace_back(group, graph->device_for(group));

  const std::lock_guard relock(graph_mutex());
  const std::shared_ptr<QueueState>& queue = group.owner->state();
  const auto latest = graph->latest_nodes_.find(queue);
  const auto node = graph->append(
      commands, latest == graph->latest_nodes_.end() ? std::vector<size_t>() : std::vector{latest->second});
  if (queue->options.in_order) {
    graph->latest_nodes_[queue] = node->index;
  }
  return event(Internal{}, node, nullptr);
}

// ----------------------------------------------------------------------------------------------------------- Building

void GraphState::check_own(const NodeState& node) const {
  if (node.index >= nodes_.size() || nodes_[node.index].get() != &node) {
    fail(errc::invalid, "the node or event belongs to another graph");
  }
}

void GraphState::check_buffers(const RecordedCommand& command) const {
  if (!properties_.has_property<property::graph::assume_buffer_outlives_graph>() && !command.buffers().empty()) {
    fail(errc::invalid, "a graph that uses buffers needs property::graph::assume_buffer_outlives_graph");
  }
}

std::vector<size_t> GraphState::predecessors_of(const RecordedCommand& command, std::vector<size_t> given) const {
  check_buffers(command);
  for (const auto& earlier : command.after()) {
    check_own(*earlier);
    given.push_back(earlier->index);
  }
  for (const BufferNeed& need : command.buffers()) {
    buffers_.find_conflicts(need.access, given);
  }
  sort_without_repeats(given);
  return given;
}

std::shared_ptr<NodeState> GraphState::add(std::shared_ptr<DynamicGroupState> group, const property_list& properties) {
  check_not_recording();
  if (group->graph.lock().get() != this) {
    fail(errc::invalid, "the dynamic_command_group was made for another graph");
  }
  std::vector<size_t> given;
  if (properties.has_property<property::node::depends_on_all_leaves>()) {
    given.assign(leaves_.begin(), leaves_.end());
  }
  for (const auto& dependencies : properties.all<property::node::depends_on>()) {
    for (const auto& earlier : dependencies.nodes()) {
      check_own(*earlier);
      given.push_back(earlier->index);
    }
  }
  return append(std::move(group), given);
}

std::shared_ptr<NodeState> GraphState::append(std::shared_ptr<DynamicGroupState> group,
                                              const std::vector<size_t>& given) {
  const RecordedCommand& first = group->commands.front();
  const std::vector<size_t> predecessors = predecessors_of(first, given);
  for (const RecordedCommand& alternative : std::span(group->commands).subspan(1)) {
    if (predecessors_of(alternative, given) != predecessors) {
      fail(errc::invalid, "the command groups of a dynamic_command_group depend on different nodes");
    }
  }
  const Bulk bulk = bulk_.plus(first.bulk());
  if (first.freed() != nullptr && unfreed_.erase(first.freed()) == 0) {
    fail(errc::invalid, "async_free was given memory that the graph does not own, or has freed already");
  }

  bulk_ = bulk;
  if (first.allocated()) {
    allocations_.push_back({first.allocated(), false});
    unfreed_.insert(first.allocated()->allocation.address);
  }
  const size_t index = nodes_.size();
  for (const RecordedCommand& command : group->commands) {
    for (const BufferNeed& need : command.buffers()) {
      buffers_.add(need.access, index);
    }
  }
  for (const size_t earlier : predecessors) {
    nodes_[earlier]->successors.push_back(index);
    leaves_.erase(earlier);
  }
  leaves_.insert(index);
  return nodes_.emplace_back(
      std::make_shared<NodeState>(NodeState{weak_from_this(), index, std::move(group), predecessors}));
}

bool GraphState::leads_to(size_t from, size_t to) const {
  std::set<size_t> reached{from};
  for (std::vector<size_t> pending{from}; !pending.empty() && !reached.contains(to);) {
    const size_t index = pending.back();
    pending.pop_back();
    for (const size_t successor : nodes_[index]->successors) {
      if (reached.insert(successor).second) {
        pending.push_back(successor);
      }
    }
  }
  return reached.contains(to);
}

void GraphState::make_edge(NodeState& source, NodeState& destination) {
  check_not_recording();
  check_own(source);
  check_own(destination);
  if (&source == &destination) {
    fail(errc::invalid, "an edge cannot lead from a node to itself");
  }
  // Either list would do, and one of them may be long.
  if (source.successors.size() < destination.predecessors.size()
          ? std::ranges::count(source.successors, destination.index) > 0
          : std::ranges::count(destination.predecessors, source.index) > 0) {
    return;
  }
  if (!properties_.has_property<property::graph::no_cycle_check>() && !source.predecessors.empty() &&
      leads_to(destination.index, source.index)) {
    fail(errc::invalid, "the edge would make a cycle");
  }
  source.successors.push_back(destination.index);
  destination.predecessors.push_back(source.index);
  leaves_.erase(source.index);
}

void GraphState::add_temporary(std::shared_ptr<const OwnedMemory> memory) {
  bulk_.has_allocations = true;
  unfreed_.insert(memory->allocation.address);
  allocations_.push_back({std::move(memory), true});
}

std::shared_ptr<ExecutableState> GraphState::finalize(const property_list& properties) {
  if (bulk_.has_allocations && !latest_executable_.expired()) {
    fail(errc::invalid, "a graph that owns allocations has one executable graph, stream or enclosing node at a time");
  }
  auto executable = std::make_shared<ExecutableState>(*this, properties);
  if (bulk_.has_allocations) {
    latest_executable_ = executable;
  }
  return executable;
}

// ---------------------------------------------------------------------------------------------------------- Recording

bool GraphState::is_recording() const {
  return std::ranges::any_of(recording_, [](const QueueKey& queue) { return !queue.expired(); });
}

void GraphState::check_not_recording() const {
  if (is_recording()) {
    fail(errc::invalid, "a graph takes no explicit nodes or edges while a queue records into it");
  }
}

void GraphState::begin_recording(const queue& recorded) {
  QueueState& state = *recorded.state();
  if (!state.recording_into.expired()) {
    fail(errc::invalid, "the queue is recording already");
  }
  if (!scope.admits(state.owner, state.target)) {
    fail(errc::invalid, "the queue's context or device is not the graph's");
  }
  state.recording_into = weak_from_this();
  state.may_be_recording = true;
  recording_.insert(recorded.state());
}

void GraphState::end_recording(const std::shared_ptr<QueueState>& recorded) {
  if (recording_.erase(recorded) == 0 && !recorded->recording_into.expired()) {
    fail(errc::invalid, "the queue is recording into another graph");
  }
  recorded->recording_into.reset();
  recorded->may_be_recording = false;
}

std::vector<std::shared_ptr<QueueState>> GraphState::recording_queues() const {
  std::vector<std::shared_ptr<QueueState>> queues;
  for (const QueueKey& key : recording_) {
    if (auto queue = key.lock()) {
      queues.push_back(std::move(queue));
    }
  }
  return queues;
}

}  // namespace sycl::detail
