// A graph while it is being built.
#pragma once

#include <map>
#include <set>

#include "client/cpp/sycl/graph/buffer_history.hpp"
#include "client/cpp/sycl/graph/capture.hpp"

namespace sycl::detail {

/// The commands that a node may stand for. An ordinary node has one.
struct DynamicGroupState {
  explicit DynamicGroupState(std::weak_ptr<GraphState> owner) : graph(std::move(owner)) {}
  RecordedCommand& active_command() { return commands[active]; }

  std::weak_ptr<GraphState> graph;
  std::vector<RecordedCommand> commands;
  size_t active = 0;
};

struct NodeState {
  [[nodiscard]] RecordedCommand& command() const { return group->active_command(); }

  std::weak_ptr<GraphState> graph;
  /// This and the edges are places in the graph's list of nodes.
  size_t index;
  std::shared_ptr<DynamicGroupState> group;
  std::vector<size_t> predecessors;
  std::vector<size_t> successors = {};
};

/// The context and device of a graph. A graph for the node device also takes queues of its members.
struct GraphScope {
  [[nodiscard]] bool admits(const context& other, const device& member) const;
  bool operator==(const GraphScope&) const = default;

  context owner;
  device target;
};

/// Each call needs graph_mutex(), unless it says otherwise.
class GraphState : public std::enable_shared_from_this<GraphState> {
 public:
  GraphState(const context& owner, const device& target, const property_list& properties);

  /// Runs a command group function. Call it without the lock.
  RecordedCommand capture(const std::function<void(handler&)>& command_group);
  /// For a submission to a queue that records, or that depends on recorded events. Nothing if the queue turns out to be
  /// executing. Call it without the lock.
  static std::optional<event> record(CommandGroup& group);

  std::shared_ptr<NodeState> add(std::shared_ptr<DynamicGroupState> group, const property_list& properties);
  void make_edge(NodeState& source, NodeState& destination);
  void add_temporary(std::shared_ptr<const OwnedMemory> memory);
  /// Throws unless the graph allows the buffers that the command uses.
  void check_buffers(const RecordedCommand& command) const;

  void begin_recording(const queue& recorded);
  void end_recording(const std::shared_ptr<QueueState>& recorded);
  [[nodiscard]] bool is_recording() const;
  [[nodiscard]] std::vector<std::shared_ptr<QueueState>> recording_queues() const;

  std::shared_ptr<ExecutableState> finalize(const property_list& properties);

  [[nodiscard]] const NodeStates& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<GraphAllocation>& allocations() const { return allocations_; }
  [[nodiscard]] const Bulk& bulk() const { return bulk_; }

  const GraphScope scope;
  const size_t id;

 private:
  using QueueKey = std::weak_ptr<QueueState>;

  [[nodiscard]] device device_for(CommandGroup& group) const;
  void check_not_recording() const;
  void check_own(const NodeState& node) const;
  [[nodiscard]] std::vector<size_t> predecessors_of(const RecordedCommand& command, std::vector<size_t> given) const;
  std::shared_ptr<NodeState> append(std::shared_ptr<DynamicGroupState> group, const std::vector<size_t>& given);
  [[nodiscard]] bool leads_to(size_t from, size_t to) const;

  const property_list properties_;
  /// Lends command groups their device.
  const queue builder_;
  NodeStates nodes_;
  std::set<size_t> leaves_;
  BufferHistory buffers_;
  Bulk bulk_;
  std::vector<GraphAllocation> allocations_;
  /// Those of `allocations_` that async_free has not been given.
  std::set<const void*> unfreed_;
  std::set<QueueKey, std::owner_less<>> recording_;
  /// For each queue that is in order.
  std::map<QueueKey, size_t, std::owner_less<>> latest_nodes_;
  std::weak_ptr<ExecutableState> latest_executable_;
};

}  // namespace sycl::detail
