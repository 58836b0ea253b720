// Recorded graphs, under the names of sycl_ext_oneapi_graph. docs/graphs.md describes them.
#pragma once

#include <functional>
#include <string>
#include <sycl/queue.hpp>
#include <sycl/usm.hpp>
#include <vector>

#define SYCL_EXT_ONEAPI_GRAPH 1

namespace sycl {
namespace detail {

std::shared_ptr<ParameterState> make_parameter(ParameterValue value);
void update_parameter(ParameterState& parameter, ParameterValue value);

}  // namespace detail

namespace ext::oneapi::experimental {

class node : public sycl::detail::Handle<sycl::detail::NodeState> {
 public:
  node(sycl::detail::Internal /*tag*/, std::shared_ptr<sycl::detail::NodeState> state) : Handle(std::move(state)) {}

  node_type get_type() const;
  std::vector<node> get_predecessors() const;
  std::vector<node> get_successors() const;
  static node get_node_from_event(const event& recorded);

  // An executable graph sees these once it is updated with the node.
  template <int Dimensions>
  void update_nd_range(nd_range<Dimensions> extent) {
    update_shape(extent);
  }
  template <int Dimensions>
  void update_range(range<Dimensions> extent) {
    update_shape(extent);
  }

 private:
  void update_shape(const sycl::detail::LaunchShape& shape);
};

namespace property::graph {
struct no_cycle_check : sycl::detail::FlagProperty<sycl::detail::PropertyBit::no_cycle_check> {};
struct assume_buffer_outlives_graph : sycl::detail::FlagProperty<sycl::detail::PropertyBit::buffer_outlives_graph> {};
struct updatable : sycl::detail::FlagProperty<sycl::detail::PropertyBit::updatable> {};
struct enable_profiling : sycl::detail::FlagProperty<sycl::detail::PropertyBit::profile_graph> {};
}  // namespace property::graph

namespace property::node {

struct depends_on_all_leaves : sycl::detail::FlagProperty<sycl::detail::PropertyBit::depends_on_all_leaves> {};

class depends_on : public sycl::detail::FlagProperty<sycl::detail::PropertyBit::depends_on> {
 public:
  template <typename... Nodes>
  depends_on(const Nodes&... nodes) : nodes_{nodes.state()...} {}

  /// For the implementation.
  const sycl::detail::NodeStates& nodes() const { return nodes_; }

 private:
  sycl::detail::NodeStates nodes_;
};

}  // namespace property::node

template <>
class command_graph<graph_state::executable> : public sycl::detail::Handle<sycl::detail::ExecutableState> {
 public:
  command_graph(sycl::detail::Internal /*tag*/, std::shared_ptr<sycl::detail::ExecutableState> state)
      : Handle(std::move(state)) {}

  // None of these waits, or affects the submissions made so far.
  void update(const node& changed) { update(std::vector<node>{changed}); }
  void update(const std::vector<node>& changed);
  void update(const command_graph<graph_state::modifiable>& source);

  size_t get_required_mem_size() const noexcept;
};

class dynamic_command_group;

template <>
class command_graph<graph_state::modifiable> : public sycl::detail::Handle<sycl::detail::GraphState> {
 public:
  command_graph(const context& owner, const device& target, const property_list& properties = {});
  command_graph(const queue& model, const property_list& properties = {})
      : command_graph(model.get_context(), model.get_device(), properties) {}
  explicit command_graph(const device& target, const property_list& properties = {})
      : command_graph(queue(target), properties) {}
  command_graph(sycl::detail::Internal /*tag*/, std::shared_ptr<sycl::detail::GraphState> state)
      : Handle(std::move(state)) {}

  command_graph<graph_state::executable> finalize(const property_list& properties = {}) const;

  void begin_recording(const queue& recorded, const property_list& properties = {});
  void begin_recording(const std::vector<queue>& recorded, const property_list& properties = {});
  void end_recording();
  void end_recording(const queue& recorded);
  void end_recording(const std::vector<queue>& recorded);

  node add(const property_list& properties = {});
  template <typename Function, sycl::detail::Requires<std::is_invocable_v<Function&, handler&>> = 0>
  node add(Function command_group, const property_list& properties = {}) {
    return add_group(std::ref(command_group), properties);
  }
  node add(const dynamic_command_group& group, const property_list& properties = {});
  void make_edge(const node& source, const node& destination);

  /// Writes a Graphviz file, whose name must end in ".dot".
  void print_graph(const std::string& path, bool verbose = false) const;
  std::vector<node> get_nodes() const;
  std::vector<node> get_root_nodes() const;
  bool empty() const;
  size_t get_id() const noexcept;

 private:
  node add_group(const std::function<void(handler&)>& command_group, const property_list& properties);
};

command_graph(const context&, const device&, const property_list& = {}) -> command_graph<>;
command_graph(const queue&, const property_list& = {}) -> command_graph<>;
command_graph(const device&, const property_list& = {}) -> command_graph<>;

/// A value, USM pointer or accessor that handler::set_arg ties to kernel nodes.
template <typename T>
class dynamic_parameter : public sycl::detail::Handle<sycl::detail::ParameterState> {
  static_assert(is_device_copyable_v<T>, "a kernel argument must be trivially copyable");

 public:
  explicit dynamic_parameter(const T& initial)
      : Handle(sycl::detail::make_parameter(sycl::detail::ParameterValue(initial))) {}
  dynamic_parameter(const command_graph<>& /*graph*/, const T& initial) : dynamic_parameter(initial) {}

  void update(const T& value) { sycl::detail::update_parameter(*state(), sycl::detail::ParameterValue(value)); }
};

/// Its size is fixed with its command group's.
template <typename T, int Dimensions>
class dynamic_parameter<local_accessor<T, Dimensions>>;

/// Kernels, or else host tasks, one of which is active. The functions are called once, by the constructor.
class dynamic_command_group : public sycl::detail::Handle<sycl::detail::DynamicGroupState> {
 public:
  dynamic_command_group(const command_graph<>& graph, const std::vector<std::function<void(handler&)>>& alternatives);

  size_t get_active_index() const;
  void set_active_index(size_t index);
};

/// In a graph, device memory that the graph owns. Elsewhere, any USM. Throws errc::memory_allocation if there is no
/// room.
void* async_malloc(handler& group, usm::alloc kind, size_t bytes);
/// In a graph, the content is dead from here on, and may never be stored.
void async_free(handler& group, void* address);

inline void* async_malloc(const queue& target, usm::alloc kind, size_t bytes) {
  void* address = nullptr;
  queue(target).submit([&](handler& group) { address = async_malloc(group, kind, bytes); });
  return address;
}
inline void async_free(const queue& target, void* address) {
  queue(target).submit([&](handler& group) { async_free(group, address); });
}

inline void execute_graph(handler& group, const command_graph<graph_state::executable>& graph) {
  group.ext_oneapi_graph(graph);
}
inline void execute_graph(queue target, const command_graph<graph_state::executable>& graph) {
  target.ext_oneapi_graph(graph);
}

}  // namespace ext::oneapi::experimental
}  // namespace sycl

// NOLINTBEGIN(bugprone-std-namespace-*)
template <>
struct std::hash<sycl::ext::oneapi::experimental::node> : sycl::detail::HandleHash {};
template <>
struct std::hash<sycl::ext::oneapi::experimental::dynamic_command_group> : sycl::detail::HandleHash {};
template <sycl::ext::oneapi::experimental::graph_state State>
struct std::hash<sycl::ext::oneapi::experimental::command_graph<State>> : sycl::detail::HandleHash {};
template <typename T>
struct std::hash<sycl::ext::oneapi::experimental::dynamic_parameter<T>> : sycl::detail::HandleHash {};
// NOLINTEND(bugprone-std-namespace-*)
