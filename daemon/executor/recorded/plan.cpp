#include "daemon/executor/recorded/plan.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/devices/reach.hpp"
#include "daemon/executor/bind.hpp"
#include "daemon/executor/decode.hpp"
#include "daemon/executor/recorded/ordering.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Allocation;
using scheduler::NodeId;
using scheduler::Range;

/// Moves addresses from the allocations of a stream's first slot to those of another.
class Relocation {
 public:
  Relocation(const Definition& definition, std::uint32_t slot) {
    for (std::size_t index = 0; slot != 0 && index < definition.slots[0].size(); ++index) {
      const Range from = definition.slots[0][index];
      by_end_.emplace(from.end, Move{from.begin, definition.slots[slot][index].begin});
    }
  }

  /// An address just past an allocation moves with it.
  std::uint64_t operator()(std::uint64_t address) const {
    const auto move = by_end_.lower_bound(address);
    return move == by_end_.end() || address < move->second.from ? address
                                                                : address - move->second.from + move->second.to;
  }

  /// All but the launches' arguments.
  void apply(v1::GraphNode& message) const {
    for (v1::Access& access : *message.mutable_accesses()) {
      apply_to(*access.mutable_range());
    }
    if (message.has_copy()) {
      apply_to(*message.mutable_copy()->mutable_source());
      apply_to(*message.mutable_copy()->mutable_destination());
    } else if (message.has_fill()) {
      apply_to(*message.mutable_fill()->mutable_range());
    } else if (message.kernel().has_reductions()) {
      for (v1::Range& partial : *message.mutable_kernel()->mutable_reductions()->mutable_partials()) {
        apply_to(partial);
      }
    }
  }

  /// Only the kernel's types tell a pointer from numbers that happen to look like one.
  void apply(Launch& launch) const {
    if (!launch.kernel->portable) {
      return;
    }
    for (const kernels::PointerArgument& pointer : launch.kernel->portable->facts().pointers()) {
      if (std::uint64_t address = 0; pointer.offset() + sizeof address <= launch.call.arguments.size()) {
        address = (*this)(argument(launch.call, pointer.offset()));
        std::memcpy(&launch.call.arguments[pointer.offset()], &address, sizeof address);
      }
    }
  }

 private:
  struct Move {
    std::uint64_t from;
    std::uint64_t to;
  };

  template <typename Message>
  void apply_to(Message& message) const {
    message.set_address((*this)(message.address()));
  }

  std::map<std::uint64_t, Move> by_end_;
};

}  // namespace

void Touches::add(const Touches& other) {
  for (const auto& [address, theirs] : other.allocations) {
    Hulls& ours = allocations[address];
    ours = {ours.used.joined_with(theirs.used), ours.written.joined_with(theirs.written)};
  }
  reads_anywhere = reads_anywhere || other.reads_anywhere;
  writes_anywhere = writes_anywhere || other.writes_anywhere;
}

void Touches::add(const Allocation& allocation, Range range, bool writes) {
  Hulls& hulls = allocations[allocation.range.begin];
  hulls = {hulls.used.joined_with(range), writes ? hulls.written.joined_with(range) : hulls.written};
}

class Plan::Planner {
 public:
  Planner(Plan& plan, const Definition& definition, std::uint32_t slot, NodeId replay,
          scheduler::Allocations& allocations, const Fleet& fleet, Dispatcher& dispatcher)
      : plan_(plan),
        replay_(replay),
        scope_{allocations, fleet, [&definition](std::uint64_t kernel) { return definition.kernels.at(kernel); }},
        dispatcher_(dispatcher),
        relocation_(definition, slot) {}

  Body body(const v1::Graph& graph) {
    Body body;
    body.steps.reserve(graph.nodes_size());
    for (const v1::GraphNode& message : graph.nodes()) {
      body.steps.push_back(step(message));
    }
    std::vector<Range> temporaries;
    for (const std::uint64_t address : graph.temporaries()) {
      if (Allocation* allocation = scope_.allocations.find(relocation_(address), replay_)) {
        plan_.allocations_.emplace(allocation, *allocation);
        if (allocation->kind != scheduler::AllocationKind::mirrored_usm) {
          temporaries.push_back(allocation->range);
        }
      }
    }
    find_leaves(body);
    mark_last_uses(body, temporaries);
    return body;
  }

 private:
  Step step(const v1::GraphNode& message) {
    Step step;
    for (const std::uint64_t id : message.after()) {
      step.after.push_back(id - 1);
    }
    step.node.step = message.id();
    if (message.has_loop()) {
      await_values(step, Step::Kind::loop, {message.loop().condition()});
      add_body(step, message.loop().body());
    } else if (message.has_branch()) {
      await_values(step, Step::Kind::branch, {message.branch().condition()});
      add_body(step, message.branch().if_not_zero());
      add_body(step, message.branch().if_zero());
    } else if (const auto& sizes = message.kernel().size_from(); !sizes.empty()) {
      await_values(step, Step::Kind::sized_launch, {sizes.begin(), sizes.end()});
      // The launch at its largest shows which allocations it needs.
      Node largest;
      decode_model(message, largest);
      bind_model(largest, step.touches);
      settle(largest, step.touches, true);
      decode_model(message, step.node);
      settle(step.node, step.touches, false);
    } else {
      decode_model(message, step.node);
      bind_model(step.node, step.touches);
      settle(step.node, step.touches, false);
    }
    return step;
  }

  void await_values(Step& step, Step::Kind kind, const std::vector<v1::Range>& values) {
    v1::GraphNode message;
    message.mutable_marker();
    for (const v1::Range& value : values) {
      v1::Access& access = *message.add_accesses();
      *access.mutable_range() = value;
      access.set_mode(v1::ACCESS_MODE_READ);
      const std::uint64_t address = relocation_(value.address());
      step.values.push_back({address, address + value.bytes()});
    }
    step.kind = kind;
    step.peek = std::make_unique<Node>();
    step.peek->step = step.node.step;
    decode_model(message, *step.peek);
    step.peek->work = PeekWork{};
    settle(*step.peek, step.touches, false);
  }

  void add_body(Step& step, const v1::Graph& graph) {
    for (const Step& inner : step.bodies.emplace_back(body(graph)).steps) {
      step.touches.add(inner.touches);
    }
  }

  void decode_model(v1::GraphNode message, Node& model) {
    message.clear_after();
    message.clear_behind();
    if (message.has_kernel()) {
      message.mutable_kernel()->clear_size_from();
    }
    relocation_.apply(message);
    model.id = model.replay = replay_;
    Ordering unused;
    decode(message, scope_, model, unused);
    if (auto* work = std::get_if<KernelWork>(&model.work)) {
      relocation_.apply(work->launch);
      if (work->combine) {
        relocation_.apply(*work->combine);
      }
    }
  }

  void bind_model(Node& model, Touches& touches) {
    if (auto* work = std::get_if<KernelWork>(&model.work)) {
      bind(model, *work, scope_.allocations, scope_.fleet.info(model.requested_device));
      dispatcher_.prepare(model, *work);
      touches.reads_anywhere = work->reads_anywhere;
      touches.writes_anywhere = work->writes_anywhere;
      plan_.reaches_anywhere_ = plan_.reaches_anywhere_ || work->reaches_anywhere();
    }
  }

  /// A launch of another size may touch other parts of the same allocations.
  void settle(Node& model, Touches& touches, bool is_resized) {
    for (const scheduler::Use& use : model.footprint) {
      const Allocation& allocation = *scope_.allocations.find(use.range.begin, replay_);
      touches.add(allocation, is_resized ? allocation.range : use.range, use.writes());
    }
    for (Allocation* allocation : model.allocations) {
      plan_.allocations_.emplace(allocation, *allocation);
      scope_.allocations.stop_using(*allocation);
    }
    plan_.has_failures_ = plan_.has_failures_ || model.failure;
  }

  Plan& plan_;
  NodeId replay_;
  Scope scope_;
  Dispatcher& dispatcher_;
  Relocation relocation_;
};

Plan::Plan(const Definition& definition, std::uint32_t slot, NodeId replay, scheduler::Allocations& allocations,
           const Fleet& fleet, Dispatcher& dispatcher) {
  body_ = Planner(*this, definition, slot, replay, allocations, fleet, dispatcher).body(definition.content);
  if (definition.is_streamed()) {
    order_frames(body_, definition.slots[slot]);
  }
}

bool Plan::serves(NodeId replay, scheduler::Allocations& allocations) const {
  return !has_failures_ && std::ranges::all_of(allocations_, [&](const auto& entry) {
    const auto& [place, then] = entry;
    const Allocation* now = allocations.find(then.range.begin, replay);
    return now == place && now->range == then.range && now->kind == then.kind && now->backed == then.backed;
  });
}

void Plan::keep_allocations(Node& replay) const {
  for (const auto& [allocation, then] : allocations_) {
    replay.keep(*allocation);
  }
}

}  // namespace tandem::daemon
