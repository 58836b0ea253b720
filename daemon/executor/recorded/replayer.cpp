#include "daemon/executor/recorded/replayer.hpp"

#include <chrono>
#include <cstring>
#include <thread>

#include "daemon/executor/bind.hpp"
#include "daemon/executor/broken_stream.hpp"
#include "support/clock.hpp"

namespace tandem::daemon {
namespace {

using scheduler::no_node;
using scheduler::NodeId;
using scheduler::Reach;

/// Replays unfold ahead of their turn while fewer steps than this are unfolded: enough for several whole chains.
constexpr std::size_t wanted_steps = 256;
constexpr std::size_t most_rounds_in_one_entry = 64;
/// Long enough for the threads that wait for the Monitor to wake and take it.
constexpr std::chrono::microseconds relay_pause{100};

// Each step has two ids, the first of which is for a node that fetches its values.
constexpr std::size_t ids_per_step = 2;
NodeId peek_id(NodeId first, std::size_t step) { return NodeId{number(first) + ids_per_step * step}; }
NodeId step_id(NodeId first, std::size_t step) { return NodeId{number(peek_id(first, step)) + 1}; }

/// With the two markers around them.
std::size_t steps_in(const Plan& plan) { return plan.body().steps.size() + 2; }

std::uint64_t read_value(scheduler::Range place) {
  std::uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(place.begin), place.size());
  return value;
}

void copy_failure(const Node& from, Node& to) {
  if (from.failure && !to.failure) {
    to.failure = std::make_unique<Failure>(*from.failure);
  }
}

void copy_work(const Node& from, Node& to) {
  if (const auto* kernel = std::get_if<KernelWork>(&from.work)) {
    auto& work = to.work.emplace<KernelWork>();
    work.launch = kernel->launch;
    work.combine = kernel->combine ? std::make_unique<Launch>(*kernel->combine) : nullptr;
    work.partials = kernel->partials;
    work.reads_anywhere = kernel->reads_anywhere;
    work.writes_anywhere = kernel->writes_anywhere;
    work.combining = kernel->combining;
  } else if (const auto* copy = std::get_if<CopyWork>(&from.work)) {
    to.work = *copy;
  } else if (const auto* fill = std::get_if<FillWork>(&from.work)) {
    to.work = *fill;
  } else if (std::holds_alternative<PeekWork>(from.work)) {
    to.work = PeekWork{};
  }
}

}  // namespace

Replayer::Replayer(Nodes& nodes, scheduler::Dependencies& dependencies, scheduler::Allocations& allocations,
                   Programs& programs, const Fleet& fleet, Dispatcher& dispatcher, Monitor& monitor,
                   std::optional<Tracer>& tracer)
    : nodes_(nodes),
      dependencies_(dependencies),
      allocations_(allocations),
      programs_(programs),
      fleet_(fleet),
      dispatcher_(dispatcher),
      monitor_(monitor),
      tracer_(tracer) {}

// --------------------------------------------------------------------------------------------------------- Commands

void Replayer::define(v1::DefineGraph& command) {
  auto version = std::make_shared<Version>(Version{Definition(command, programs_)});
  const Definition& definition = version->definition;
  Graph& graph = graphs_[command.graph()];
  if (graph.version) {
    if (definition.is_streamed() || graph.version->definition.is_streamed()) {
      broken_stream("graph {} is defined twice, and has slots", command.graph());
    }
    weight_ -= graph.version->definition.weight;
  }
  weight_ += definition.weight;
  if (weight_ > greatest_weight) {
    broken_stream("{} recorded graphs take more than the {} MiB allowed", graphs_.size(), greatest_weight >> 20);
  }
  version->plans.resize(std::max<std::size_t>(definition.slots.size(), 1));
  graph.latest_replays.resize(version->plans.size(), no_node);
  graph.version = std::move(version);
}

Replayer::Graph& Replayer::graph_numbered(std::uint64_t number) {
  const auto found = graphs_.find(number);
  if (found == graphs_.end()) {
    broken_stream("there is no graph {}", number);
  }
  return found->second;
}

void Replayer::release(std::uint64_t graph) {
  weight_ -= graph_numbered(graph).version->definition.weight;
  graphs_.erase(graph);
}

void Replayer::cancel_loops(std::uint64_t graph) {
  graph_numbered(graph);
  for (auto& [id, run] : runs_) {
    run.is_cancelled = run.is_cancelled || run.graph == graph;
  }
}

void Replayer::add(Node& node, const v1::Replay& message, const Ordering& ordering) {
  Graph& graph = graph_numbered(message.graph());
  if (message.slot() >= graph.latest_replays.size()) {
    broken_stream("graph {} has no slot {}", message.graph(), message.slot());
  }
  node.replay = node.id;
  // What it declared only orders it: poison is the steps' business.
  node.footprint.clear();
  Run& run =
      runs_.emplace(node.id, Run{&node, message.graph(), graph.version, message.slot(), take_ids(1)}).first->second;

  ordering_ = ordering;
  if (const NodeId previous = std::exchange(graph.latest_replays[run.slot], node.id); previous != no_node) {
    ordering_.behind.push_back(previous);
  }
  copy_failure(node, make_node(run, run.start, {}));
  ordering_.declared.clear();
  dependencies_.let_go(run.start);
  dependencies_.add(node.id, {}, {&run.start, 1}, ordering.declared);
  dependencies_.hold(node.id);
  // A timed replay's steps must not begin as part of an earlier chain.
  if (!node.timed) {
    folded_.insert(folded_.end(), node.id);
  }
  await_analysis(run);

  // A replay may be all that keeps its definition, and a frame unfolds at once.
  const bool is_first = !std::exchange(run.version->is_replayed, true);
  node.weight += is_first || run.version->definition.is_streamed() ? run.version->definition.weight : 0;
}

// --------------------------------------------------------------------------------------------------------- Planning

void Replayer::await_analysis(Run& run) {
  if (!run.version->plans[run.slot]) {
    for (const auto& [number, kernel] : run.version->definition.kernels) {
      if (!kernel->analysed) {
        ++run.awaited_kernels;
        programs_.await(kernel, run.node->id);
      }
    }
  }
  if (run.awaited_kernels == 0) {
    return plan(run);
  }
  allocations_.reach(run.node->id, Reach::everything);
}

void Replayer::kernel_analysed(Node& node) {
  if (Run& run = runs_.at(node.id); --run.awaited_kernels == 0) {
    plan(run);
    allocations_.stop_reaching(node.id, Reach::everything);
  }
}

void Replayer::plan(Run& run) {
  const NodeId id = run.node->id;
  std::shared_ptr<const Plan>& latest = run.version->plans[run.slot];
  if (!latest || !latest->serves(id, allocations_)) {
    latest = std::make_shared<Plan>(run.version->definition, run.slot, id, allocations_, fleet_, dispatcher_);
  }
  run.plan = latest;
  run.plan->keep_allocations(*run.node);
  if (run.plan->reaches_anywhere()) {
    allocations_.reach(id, Reach::all_usm);
  }
  // Frames are planned in order, and each one's steps must exist before the next one's can follow them.
  if (run.has_turn || run.version->definition.is_streamed()) {
    unfold(run);
  }
  unfold_ahead();
}

// -------------------------------------------------------------------------------------------------------- Unfolding

void Replayer::unfold_ahead() {
  while (!folded_.empty() && unfolded_steps_ < wanted_steps) {
    Run& oldest = runs_.at(*folded_.begin());
    if (!oldest.plan) {
      return;
    }
    unfold(oldest);
  }
}

void Replayer::unfold(Run& run) {
  run.is_unfolded = true;
  folded_.erase(run.node->id);
  unfolded_steps_ += steps_in(*run.plan);
  unfold(run, run.plan->body(), run.start, std::exchange(run.version->latest_frame, next_id_));
  for (const NodeId last : ordering_.after) {
    dependencies_.add_edge(last, run.node->id);
  }
  dependencies_.let_go(run.node->id);
}

void Replayer::unfold(Run& run, const Body& body, NodeId start, NodeId previous_frame) {
  const NodeId first = take_ids(ids_per_step * body.steps.size());
  const auto follow = [&](const std::vector<std::uint32_t>& steps) {
    ordering_.after.clear();
    ordering_.behind.clear();
    for (const std::uint32_t earlier : steps) {
      ordering_.after.push_back(step_id(first, earlier));
    }
    if (steps.empty() && start != no_node) {
      ordering_.after.push_back(start);
    }
  };

  for (std::size_t index = 0; index < body.steps.size(); ++index) {
    const Step& step = body.steps[index];
    follow(step.after);
    if (previous_frame != no_node) {
      for (const std::uint32_t earlier : step.behind_previous) {
        ordering_.behind.push_back(step_id(previous_frame, earlier));
      }
    }
    const NodeId id = step_id(first, index);
    if (step.kind == Step::Kind::plain) {
      dependencies_.let_go(make_node(run, id, step.node).id);
    } else {
      decide_after({&run, &step, &nodes_[id]}, peek_id(first, index), *step.peek);
      ordering_.after.assign(1, peek_id(first, index));
      ordering_.behind.clear();
      make_node(run, id, step.node);
    }
  }
  follow(body.leaves);
}

Node& Replayer::make_node(const Run& run, NodeId id, const Node& model) {
  Node& node = nodes_[id];
  node.id = id;
  node.replay = run.node->id;
  node.step = model.step;
  node.requested_device = model.requested_device;
  copy_work(model, node);
  copy_failure(model, node);
  node.footprint = model.footprint;
  node.last_use_of = model.last_use_of;
  node.allocations = model.allocations;
  for (scheduler::Allocation* allocation : node.allocations) {
    scheduler::Allocations::use(*allocation);
  }
  dependencies_.add(id, ordering_.after, ordering_.behind, ordering_.declared);
  if (tracer_) {
    tracer_->admitted(node, ordering_.after, ordering_.behind);
  }
  return node;
}

NodeId Replayer::take_ids(std::size_t count) { return std::exchange(next_id_, NodeId{number(next_id_) + count}); }

void Replayer::decide_after(const Decision& decision, NodeId id, const Node& model) {
  decisions_.emplace(id, decision);
  dependencies_.let_go(make_node(*decision.run, id, model).id);
}

// ------------------------------------------------------------------------------------------------------------- Ends

void Replayer::ended(const Node& node) {
  const bool may_be_awaited =
      std::holds_alternative<MarkerWork>(node.work) || std::holds_alternative<PeekWork>(node.work);
  if (!may_be_awaited && !node.failure) {
    return;
  }
  Run& run = runs_.at(node.replay);
  if (node.id == node.replay) {
    return run_ended(run);
  }
  copy_failure(node, *run.node);
  if (node.id == run.start) {
    take_turn(run);
  } else if (const auto decision = decisions_.extract(node.id)) {
    decide(decision.mapped(), node);
  }
}

void Replayer::take_turn(Run& run) {
  run.has_turn = true;
  run.node->started = run.node->timed ? support::monotonic_nanoseconds() : 0;
  if (run.plan && !run.is_unfolded) {
    unfold(run);
  }
}

void Replayer::run_ended(const Run& run) {
  const NodeId id = run.node->id;
  unfolded_steps_ -= steps_in(*run.plan);
  if (run.plan->reaches_anywhere()) {
    allocations_.stop_reaching(id, Reach::all_usm);
  }
  runs_.erase(id);
  unfold_ahead();
}

// -------------------------------------------------------------------------------------------------------- Decisions

void Replayer::decide(const Decision& decision, const Node& ended) {
  const Step& step = *decision.step;
  if (ended.failure) {
    give_up(decision, *ended.failure);
  } else if (step.kind == Step::Kind::sized_launch) {
    resize_launch(decision);
  } else if (step.kind == Step::Kind::loop && !decision.run->is_cancelled && read_value(step.values[0]) != 0) {
    return begin_round(decision, ended.id);
  } else if (step.kind == Step::Kind::branch && std::holds_alternative<PeekWork>(ended.work)) {
    unfold(*decision.run, step.bodies[read_value(step.values[0]) != 0 ? 0 : 1], ended.id, no_node);
    return decide_after(decision, take_ids(1), {});
  }
  dependencies_.let_go(decision.held->id);
}

void Replayer::begin_round(const Decision& decision, NodeId start) {
  if (++rounds_since_entry_ > most_rounds_in_one_entry) {
    if (!relay_) {
      relay_.emplace("tandem-loops");
    }
    return relay_->post([this, decision] {
      std::this_thread::sleep_for(relay_pause);
      monitor_.enter([&] { begin_round(decision, no_node); });
    });
  }
  unfold(*decision.run, decision.step->bodies[0], start, no_node);
  decide_after(decision, take_ids(1), *decision.step->peek);
}

void Replayer::resize_launch(const Decision& decision) {
  Node& node = *decision.held;
  auto& work = std::get<KernelWork>(node.work);
  kernels::Geometry& geometry = work.launch.call.geometry;
  for (std::size_t dimension = 0; dimension < geometry.dimensions; ++dimension) {
    const std::uint64_t size = read_value(decision.step->values[dimension]);
    if (size > geometry.global_size[dimension]) {
      // It is bound all the same, so that it poisons what it would have written.
      node.fail(v1::ERROR_CODE_INVALID_RANGE,
                fmt::format("the size that was computed for it is {}, but its range allows at most {}", size,
                            geometry.global_size[dimension]));
      break;
    }
    const std::uint64_t group =
        work.launch.has_group_size ? std::max<std::uint64_t>(geometry.group_size[dimension], 1) : 1;
    geometry.global_size[dimension] = (size + group - 1) / group * group;
  }
  bind(node, work, allocations_, fleet_.info(node.requested_device));
  if (tracer_) {
    tracer_->bound(node);
  }
}

/// The step fails, and poisons all that it might have written.
void Replayer::give_up(const Decision& decision, const Failure& failure) {
  Node& node = *decision.held;
  const Touches& touches = decision.step->touches;
  node.failure = std::make_unique<Failure>(failure);
  for (const auto& [address, hulls] : touches.allocations) {
    node.footprint.push_back({.range = hulls.written, .write = scheduler::Write::may});
  }
  if (touches.writes_anywhere) {
    allocations_.visit_usm(node.replay, [&](const scheduler::Allocation& allocation) {
      node.footprint.push_back({.range = allocation.range, .write = scheduler::Write::may});
    });
  }
}

}  // namespace tandem::daemon
