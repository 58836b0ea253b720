#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "daemon/executor/mirrors/mirrors.hpp"

namespace tandem::daemon {

/// Gets the client's changes to mirrored memory in before the nodes that need them. Used inside the Monitor.
///
/// Only the footprint of a node has to be compared, and only when its turn has come. By then the client has usually
/// sent many more nodes, which the same comparison serves.
class Intake {
 public:
  static constexpr scheduler::NodeId errand{UINT64_MAX - 1};

  /// `position` is that of the latest command read.
  Intake(Mirrors& mirrors, const Nodes& nodes, scheduler::Dependencies& dependencies, Replies& replies,
         StatusPage& status, const std::uint64_t& position)
      : mirrors_(mirrors),
        nodes_(nodes),
        dependencies_(dependencies),
        replies_(replies),
        status_(status),
        position_(position) {}

  void allocated(scheduler::Range range);
  void released(scheduler::Range range);
  void gate_closed() { last_gate_ = position_; }
  /// Throws if that breaks the stream.
  void take(const v1::ClientChanges& changes);

  /// For a node whose turn has come. If false, the node is held, and has another turn once the changes are in.
  bool admit(const Node& node);
  /// Whether `admit` would be true now.
  [[nodiscard]] bool is_current(const Node& node) const;

  /// Takes one step that has become possible. False if there is none.
  bool advance();
  void errand_ended(const Node& ended);

  /// Whether nodes wait for commands that are still to be read.
  [[nodiscard]] bool awaits_client() const { return !held_.empty(); }
  /// Whether so many patches wait for a device that commands should be left in their lane.
  [[nodiscard]] bool is_swamped() const;

 private:
  [[nodiscard]] std::uint64_t need_of(const Node& node) const;
  void ask_for(const Node& node, v1::ChangesWanted& wanted);
  /// Calls `look(Mirror&, const v1::Patch&)` for those patches of the batch that still matter.
  template <typename Look>
  void visit_patches(Look look);
  void end_batch();

  Mirrors& mirrors_;
  const Nodes& nodes_;
  scheduler::Dependencies& dependencies_;
  Replies& replies_;
  StatusPage& status_;
  const std::uint64_t& position_;

  std::uint64_t last_gate_ = 0;
  std::uint64_t last_as_of_ = 0;
  /// For each byte, the position as of which the client's changes are in, and as of which they will be.
  scheduler::IntervalMap<std::uint64_t> current_;
  scheduler::IntervalMap<std::uint64_t> asked_;
  std::set<scheduler::NodeId> held_;
  /// What the nodes needed when they were first held, so that later gates cannot keep them waiting for ever.
  std::unordered_map<scheduler::NodeId, std::uint64_t> needs_;

  /// Messages wait in `arrived_` while those in `batch_` are being applied.
  std::vector<v1::ClientChanges> arrived_;
  std::vector<v1::ClientChanges> batch_;
  std::size_t arrived_bytes_ = 0;
  /// Allocations whose zeros the scheduler does not yet count as content.
  scheduler::IntervalMap<bool> unwritten_;
};

}  // namespace tandem::daemon
