// The classes of sycl_ext_oneapi_graph and the functions that Tandem adds, as calls on their states.
#include <algorithm>

#include "client/cpp/sycl/graph/executable.hpp"

namespace sycl {

namespace detail {
namespace {

using ext::oneapi::experimental::node;
using Lock = std::lock_guard<std::mutex>;

std::optional<BufferNeed> need_of(const BufferUse& use) {
  return use.storage == nullptr || use.box.size() == 0 ? std::nullopt : std::optional(BufferNeed(Requirement(use)));
}

std::vector<node> neighbours(const NodeState& state, std::vector<size_t> NodeState::* edges) {
  const std::shared_ptr<GraphState> graph = state.graph.lock();
  if (!graph) {
    fail(errc::invalid, "the node's graph has been destroyed");
  }
  const Lock lock(graph_mutex());
  std::vector<node> found;
  for (const size_t index : state.*edges) {
    found.emplace_back(Internal{}, graph->nodes()[index]);
  }
  return found;
}

void* allocate_or_throw(size_t alignment, size_t count, size_t element_bytes, const device& owner, usm::alloc kind) {
  void* const address = allocate(alignment, count, element_bytes, owner, kind);
  if (address == nullptr && count > 0) {
    throw exception(errc::memory_allocation, "the job has no room for " + std::to_string(count) + " x " +
                                                 std::to_string(element_bytes) + " more bytes");
  }
  return address;
}

void decide(handler& group, NodeType type, DeviceValue condition, const ModifiableGraph& body,
            const ModifiableGraph* otherwise) {
  CommandGroup& commands = group.commands();
  commands.check_no_action();
  commands.described_as = type;
  commands.action = CommandGroup::Decide{condition.address, condition.bytes, body.finalize().state(),
                                         otherwise != nullptr ? otherwise->finalize().state() : nullptr};
}

}  // namespace

std::shared_ptr<ParameterState> make_parameter(ParameterValue value) {
  std::optional<BufferNeed> need = need_of(value.use);
  return std::make_shared<ParameterState>(ParameterState{std::move(value), std::move(need)});
}

void update_parameter(ParameterState& parameter, ParameterValue value) {
  std::optional<BufferNeed> need = need_of(value.use);
  const Lock lock(graph_mutex());
  parameter = {std::move(value), std::move(need)};
}

void* allocate_temporary(GraphState& graph, size_t count, size_t element_bytes, size_t alignment) {
  void* const address = allocate_or_throw(alignment, count, element_bytes, graph.scope.target, usm::alloc::device);
  if (const std::optional<client::Allocation> allocation = job().find_allocation(address)) {
    const Lock lock(graph_mutex());
    graph.add_temporary(std::make_shared<OwnedMemory>(*allocation, true));
  }
  return address;
}

void take_size_from(handler& group, std::initializer_list<DeviceValue> sizes) {
  graph_requests(group.commands()).sizes.assign(std::rbegin(sizes), std::rend(sizes));
}

}  // namespace detail

using detail::CommandGroup;
using detail::graph_mutex;
using detail::Internal;
using detail::Lock;

// -------------------------------------------------------------------------------------------------- Handler and queue

void handler::ext_oneapi_graph(const detail::ExecutableGraph& graph) {
  commands_->check_no_action();
  commands_->action = CommandGroup::RunGraph{graph.state()};
}

void handler::require_dynamic(const std::shared_ptr<detail::ParameterState>& parameter) {
  auto& required = detail::graph_requests(*commands_).required;
  if (std::ranges::count(required, parameter) == 0) {
    required.push_back(parameter);
  }
}

void handler::set_dynamic_argument(int index, const std::shared_ptr<detail::ParameterState>& parameter) {
  const Lock lock(graph_mutex());
  commands_->source_arguments.set(index, parameter->value.argument, false);
  detail::graph_requests(*commands_).arguments.push_back({index, parameter});
  if (parameter->value.use.element_bytes != 0) {
    require_dynamic(parameter);
  }
}

ext::oneapi::experimental::queue_state queue::ext_oneapi_get_state() const {
  using ext::oneapi::experimental::queue_state;
  if (!state()->may_be_recording) {
    return queue_state::executing;
  }
  const Lock lock(graph_mutex());
  return state()->recording_into.expired() ? queue_state::executing : queue_state::recording;
}

detail::ModifiableGraph queue::ext_oneapi_get_graph() const {
  const Lock lock(graph_mutex());
  std::shared_ptr<detail::GraphState> graph = state()->recording_into.lock();
  if (!graph) {
    detail::fail(errc::invalid, "the queue is not recording");
  }
  return {Internal{}, std::move(graph)};
}

namespace ext::oneapi::experimental {

// --------------------------------------------------------------------------------------------------------------- Nodes

node_type node::get_type() const {
  const Lock lock(graph_mutex());
  return state()->command().type();
}

std::vector<node> node::get_predecessors() const {
  return detail::neighbours(*state(), &detail::NodeState::predecessors);
}

std::vector<node> node::get_successors() const { return detail::neighbours(*state(), &detail::NodeState::successors); }

node node::get_node_from_event(const event& recorded) {
  if (!recorded.is_recorded()) {
    detail::fail(errc::invalid, "the event does not come from a queue that was recording");
  }
  return {Internal{}, std::static_pointer_cast<detail::NodeState>(recorded.state())};
}

void node::update_shape(const detail::LaunchShape& shape) {
  const Lock lock(graph_mutex());
  state()->command().reshape(shape);
}

dynamic_command_group::dynamic_command_group(const command_graph<>& graph,
                                             const std::vector<std::function<void(handler&)>>& alternatives)
    : Handle(std::make_shared<detail::DynamicGroupState>(graph.state())) {
  if (alternatives.empty()) {
    detail::fail(errc::invalid, "a dynamic_command_group needs at least one command group");
  }
  std::vector<detail::RecordedCommand>& commands = state()->commands;
  for (const auto& alternative : alternatives) {
    const node_type type = commands.emplace_back(graph.state()->capture(alternative)).type();
    if ((type != node_type::kernel && type != node_type::host_task) || type != commands.front().type()) {
      detail::fail(errc::invalid, "a dynamic_command_group holds only kernels, or only host tasks");
    }
    const Lock lock(graph_mutex());
    graph.state()->check_buffers(commands.back());
  }
}

size_t dynamic_command_group::get_active_index() const {
  const Lock lock(graph_mutex());
  return state()->active;
}

void dynamic_command_group::set_active_index(size_t index) {
  if (index >= state()->commands.size()) {
    throw exception(errc::invalid, "the dynamic_command_group has no command group " + std::to_string(index));
  }
  const Lock lock(graph_mutex());
  state()->active = index;
}

void* async_malloc(handler& group, usm::alloc kind, size_t bytes) {
  CommandGroup& commands = group.commands();
  commands.check_no_action();
  void* const address = detail::allocate_or_throw(1, bytes, 1, commands.owner->get_device(), kind);
  commands.action = CommandGroup::Allocate{address};
  return address;
}

void async_free(handler& group, void* address) {
  group.commands().check_no_action();
  group.commands().action = CommandGroup::Free{address};
}

// --------------------------------------------------------------------------------------------------- Modifiable graphs

command_graph<>::command_graph(const context& owner, const device& target, const property_list& properties)
    : Handle(std::make_shared<detail::GraphState>(owner, target, properties)) {}

detail::ExecutableGraph command_graph<>::finalize(const property_list& properties) const {
  const Lock lock(graph_mutex());
  return {Internal{}, state()->finalize(properties)};
}

void command_graph<>::begin_recording(const queue& recorded, const property_list& /*properties*/) {
  const Lock lock(graph_mutex());
  state()->begin_recording(recorded);
}

void command_graph<>::begin_recording(const std::vector<queue>& recorded, const property_list& properties) {
  for (const queue& each : recorded) {
    begin_recording(each, properties);
  }
}

void command_graph<>::end_recording() {
  // Declared first, since the last reference to a queue may call its handler.
  std::vector<std::shared_ptr<detail::QueueState>> queues;
  const Lock lock(graph_mutex());
  queues = state()->recording_queues();
  for (const auto& each : queues) {
    state()->end_recording(each);
  }
}

void command_graph<>::end_recording(const queue& recorded) {
  const Lock lock(graph_mutex());
  state()->end_recording(recorded.state());
}

void command_graph<>::end_recording(const std::vector<queue>& recorded) {
  for (const queue& each : recorded) {
    end_recording(each);
  }
}

node command_graph<>::add(const property_list& properties) {
  return add_group([](handler& /*group*/) {}, properties);
}

node command_graph<>::add_group(const std::function<void(handler&)>& command_group, const property_list& properties) {
  const auto group = std::make_shared<detail::DynamicGroupState>(state());
  group->commands.push_back(state()->capture(command_group));
  const Lock lock(graph_mutex());
  return {Internal{}, state()->add(group, properties)};
}

node command_graph<>::add(const dynamic_command_group& group, const property_list& properties) {
  const Lock lock(graph_mutex());
  return {Internal{}, state()->add(group.state(), properties)};
}

void command_graph<>::make_edge(const node& source, const node& destination) {
  const Lock lock(graph_mutex());
  state()->make_edge(*source.state(), *destination.state());
}

std::vector<node> command_graph<>::get_nodes() const {
  const Lock lock(graph_mutex());
  std::vector<node> all;
  for (const auto& each : state()->nodes()) {
    all.emplace_back(Internal{}, each);
  }
  return all;
}

std::vector<node> command_graph<>::get_root_nodes() const {
  std::vector<node> roots = get_nodes();
  const Lock lock(graph_mutex());
  std::erase_if(roots, [](const node& each) { return !each.state()->predecessors.empty(); });
  return roots;
}

bool command_graph<>::empty() const {
  const Lock lock(graph_mutex());
  return state()->nodes().empty();
}

size_t command_graph<>::get_id() const noexcept { return state()->id; }

// --------------------------------------------------------------------------------------------------- Executable graphs

void command_graph<graph_state::executable>::update(const std::vector<node>& changed) {
  detail::NodeStates states;
  std::ranges::transform(changed, std::back_inserter(states), &node::state);
  const Lock lock(graph_mutex());
  state()->update(states);
}

void command_graph<graph_state::executable>::update(const command_graph<>& source) {
  const Lock lock(graph_mutex());
  state()->update(*source.state());
}

size_t command_graph<graph_state::executable>::get_required_mem_size() const noexcept {
  size_t bytes = 0;
  for (const detail::GraphAllocation& each : state()->allocations()) {
    bytes += each.memory->allocation.bytes;
  }
  return bytes;
}

}  // namespace ext::oneapi::experimental

namespace ext::tandem {

void run_while(handler& group, detail::DeviceValue condition, const detail::ModifiableGraph& body) {
  detail::decide(group, detail::NodeType::ext_tandem_while, condition, body, nullptr);
}

void run_if(handler& group, detail::DeviceValue condition, const detail::ModifiableGraph& body) {
  detail::decide(group, detail::NodeType::ext_tandem_if, condition, body, nullptr);
}

void run_if(handler& group, detail::DeviceValue condition, const detail::ModifiableGraph& body,
            const detail::ModifiableGraph& otherwise) {
  detail::decide(group, detail::NodeType::ext_tandem_if, condition, body, &otherwise);
}

void run_on(handler& group, const device& member) { detail::graph_requests(group.commands()).member = member; }

void cancel_loops(const detail::ExecutableGraph& graph) { graph.state()->cancel_loops(); }

}  // namespace ext::tandem
}  // namespace sycl
