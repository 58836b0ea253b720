// A command group, kept as the content of a node.
#pragma once

#include <optional>
#include <sycl/ext/tandem/graph.hpp>

#include "client/cpp/sycl/graph/step.hpp"

namespace sycl::detail {

/// Guards modifiable graphs, their nodes, dynamic parameters and dynamic command groups. It is never held while the
/// program's command group functions run, and is taken before an executable graph's own lock.
std::mutex& graph_mutex();

struct ParameterState {
  ParameterValue value;
  /// For an accessor.
  std::optional<BufferNeed> need;
};

/// What a command group asks for that has a meaning only in a graph.
struct GraphRequests {
  struct Argument {
    int index;
    std::shared_ptr<ParameterState> parameter;
  };

  /// The nodes whose events it depends on.
  NodeStates after;
  std::vector<Argument> arguments;
  /// Accessors.
  std::vector<std::shared_ptr<ParameterState>> required;
  /// The fastest dimension first.
  std::vector<DeviceValue> sizes;
  std::optional<device> member;
};

/// The group's, which are made if it has none.
GraphRequests& graph_requests(CommandGroup& group);

class RecordedCommand {
 public:
  /// Takes over the group's action, to run on `target`. Call it without graph_mutex(), which all else here needs.
  RecordedCommand(CommandGroup& group, const device& target);

  [[nodiscard]] NodeType type() const { return type_; }
  [[nodiscard]] const Bulk& bulk() const { return bulk_; }
  [[nodiscard]] const NodeStates& after() const { return after_; }
  /// Null unless it is a kernel.
  [[nodiscard]] const client::Kernel* kernel() const { return launch_.kernel; }
  /// What async_malloc gave.
  [[nodiscard]] const std::shared_ptr<const OwnedMemory>& allocated() const { return allocated_; }
  [[nodiscard]] const void* freed() const { return steps_.front().frees; }
  [[nodiscard]] std::vector<BufferNeed> buffers() const;

  /// With the present values of its dynamic parameters. All steps follow the first and precede the last.
  [[nodiscard]] std::vector<Step> steps() const;
  void reshape(const LaunchShape& shape);

 private:
  /// Where a dynamic parameter lies in the kernel's arguments.
  struct Slot {
    std::shared_ptr<ParameterState> parameter;
    size_t offset;
    bool is_captured;
  };

  void take(CommandGroup& group, std::monostate nothing);
  void take(CommandGroup& group, const CommandGroup::RunKernel& kernel);
  void take(CommandGroup& group, const CommandGroup::RunSourceKernel& source);
  void take(CommandGroup& group, const CommandGroup::CopyBox& copy);
  void take(CommandGroup& group, const CommandGroup::FillBox& fill);
  void take(CommandGroup& group, CommandGroup::HostTask& task);
  void take(CommandGroup& group, const CommandGroup::RunGraph& graph);
  void take(CommandGroup& group, const CommandGroup::Decide& decision);
  void take(CommandGroup& group, const CommandGroup::Allocate& memory);
  void take(CommandGroup& group, const CommandGroup::Free& memory);
  void take_launch(CommandGroup& group, const CommandGroup::RunKernel& kernel);
  void take_sizes(const std::vector<DeviceValue>& sizes);
  void add_body(v1::Graph& graph, const std::shared_ptr<ExecutableState>& body);
  v1::GraphNode& message() { return std::get<v1::GraphNode>(steps_.front().work); }

  client::Recorder recorder_;
  NodeType type_ = NodeType::empty;
  Bulk bulk_{.nodes = 1};
  std::vector<Step> steps_;
  NodeStates after_;
  /// Without its arguments.
  client::Launch launch_;
  bool has_reductions_ = false;
  std::vector<Slot> slots_;
  std::vector<std::shared_ptr<ParameterState>> required_;
  std::shared_ptr<const OwnedMemory> allocated_;
};

}  // namespace sycl::detail
