// A recorded graph that has been decoded, bound and ordered, so that a replay only has to copy its nodes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "daemon/executor/dispatcher.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/node.hpp"
#include "daemon/executor/recorded/definition.hpp"
#include "scheduler/allocations.hpp"

namespace tandem::daemon {

/// An outline of the memory that a step may touch, whatever is decided inside it.
struct Touches {
  /// From the first byte to the last of one allocation.
  struct Hulls {
    scheduler::Range used;
    scheduler::Range written;
  };

  void add(const Touches& other);
  void add(const scheduler::Allocation& allocation, scheduler::Range range, bool writes);

  /// By the allocation's address.
  std::map<std::uint64_t, Hulls> allocations;
  bool reads_anywhere = false;
  bool writes_anywhere = false;
};

struct Step;

struct Body {
  /// In an order in which they could run one by one.
  std::vector<Step> steps;
  /// The steps that no other follows.
  std::vector<std::uint32_t> leaves;
};

struct Step {
  /// All but `plain` depend on values in memory.
  enum class Kind : std::uint8_t { plain, sized_launch, loop, branch };

  Kind kind = Kind::plain;
  /// The model of the step's node, which is a marker for a loop or branch, and is not yet bound for a sized launch. It
  /// is not counted as a user of its allocations.
  Node node;
  /// Indices in the same body.
  std::vector<std::uint32_t> after;
  /// In a stream: the steps of the previous frame that it must run behind.
  std::vector<std::uint32_t> behind_previous;
  Touches touches;

  /// The values, and likewise the model of the node that fetches them.
  std::vector<scheduler::Range> values;
  std::unique_ptr<Node> peek;
  /// One for a loop; for a branch, that for a value other than 0 and then the other.
  std::vector<Body> bodies;
};

/// A plan keeps no allocation alive, since programs free their memory before they destroy their graphs.
class Plan {
 public:
  /// For a definition whose kernels have all been analysed, with the allocations as node `replay` sees them. A step
  /// that is wrong is marked as failed, in that node's name.
  Plan(const Definition& definition, std::uint32_t slot, scheduler::NodeId replay, scheduler::Allocations& allocations,
       const Fleet& fleet, Dispatcher& dispatcher);

  /// Whether planning again for `replay` would give the same.
  [[nodiscard]] bool serves(scheduler::NodeId replay, scheduler::Allocations& allocations) const;
  /// Makes the replay a user of all that the steps are known to touch.
  void keep_allocations(Node& replay) const;

  [[nodiscard]] const Body& body() const { return body_; }
  [[nodiscard]] bool reaches_anywhere() const { return reaches_anywhere_; }

 private:
  class Planner;

  Body body_;
  /// Each with what it was like, as it may have gone since.
  std::map<scheduler::Allocation*, scheduler::Allocation> allocations_;
  bool reaches_anywhere_ = false;
  bool has_failures_ = false;
};

}  // namespace tandem::daemon
