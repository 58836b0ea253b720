#pragma once

#include <mutex>

#include "client/cpp/sycl/graph/modifiable.hpp"

namespace sycl::detail {

/// A finalised graph. It goes to the server when it is first submitted, and again after an update. Thread-safe.
class ExecutableState {
 public:
  // These three need graph_mutex().
  ExecutableState(const GraphState& source, const property_list& properties);
  void update(const NodeStates& changed);
  void update(const GraphState& source);

  /// Submits the graph as the action of a command group, behind its previous submission.
  client::EventPtr submit(CommandGroup& group);
  void cancel_loops();

  /// Throws unless the graph may run on the queue.
  void check_same_scope(const queue& target) const;
  [[nodiscard]] Bulk bulk() const;
  /// In an order in which they could run one by one.
  [[nodiscard]] std::vector<Step> steps() const;
  /// Throws, calling the graph `what`, if the client would have to step in. `outputs` outlive the replay.
  [[nodiscard]] Part as_one_part(const char* what, std::span<const OwnedMemory* const> outputs = {}) const;
  /// All that it owns, with the scratch memory of its nodes.
  [[nodiscard]] OwnedMemories memory() const;
  [[nodiscard]] const std::vector<GraphAllocation>& allocations() const { return allocations_; }

 private:
  struct Member {
    /// Only to recognise the node by.
    std::weak_ptr<NodeState> origin;
    NodeType type;
    std::vector<size_t> predecessors;
    std::vector<Step> steps;
  };

  void check_updatable() const;
  // These need `mutex_`.
  [[nodiscard]] std::vector<Step> flatten() const;
  void define();
  client::EventPtr submit_in_parts(CommandGroup& group);
  client::EventPtr submit_part(CommandGroup& group, size_t index);

  const GraphScope scope_;
  const property_list properties_;
  const std::vector<GraphAllocation> allocations_;

  mutable std::mutex mutex_;
  Bulk bulk_;
  /// In the order of the modifiable graph's nodes.
  std::vector<Member> members_;
  std::vector<size_t> running_order_;
  /// Empty while the server's definitions are out of date. A graph's content is not kept once it is sent.
  std::vector<Part> parts_;
  client::EventPtr latest_submission_;

  /// Changing `on_server_` takes both locks. So loops can be cancelled while a submission waits for room behind them.
  std::mutex definitions_mutex_;
  /// By part, and null for the client's.
  std::vector<std::unique_ptr<client::Graph>> on_server_;
};

}  // namespace sycl::detail
