#include "client/cpp/sycl/graph/capture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "client/cpp/sycl/graph/executable.hpp"

namespace sycl::detail {
namespace {

/// A function object does not number what it captured, so the parameter is recognised by its present value.
size_t find_captured(std::span<const std::byte> closure, const GraphRequests::Argument& argument) {
  const ParameterValue& value = argument.parameter->value;
  std::vector<size_t> offsets;
  for (size_t offset = 0; offset + value.captured.size() <= closure.size(); offset += value.alignment) {
    if (std::ranges::equal(closure.subspan(offset, value.captured.size()), value.captured)) {
      offsets.push_back(offset);
    }
  }
  if (offsets.size() != 1) {
    throw exception(errc::kernel_argument,
                    fmt::format("a C++ kernel must capture the present value of a dynamic parameter exactly once, but "
                                "that of argument {} occurs {} times",
                                argument.index, offsets.size()));
  }
  return offsets.front();
}

}  // namespace

std::mutex& graph_mutex() {
  static std::mutex mutex;
  return mutex;
}

GraphRequests& graph_requests(CommandGroup& group) {
  if (!group.for_graph) {
    group.for_graph = std::make_shared<GraphRequests>();
  }
  return *group.for_graph;
}

RecordedCommand::RecordedCommand(CommandGroup& group, const device& target)
    : recorder_(job(), target.index()),
      steps_{Step{recorder_.marker()}},
      after_(graph_requests(group).after),
      required_(graph_requests(group).required) {
  const GraphRequests& requests = graph_requests(group);
  if (!group.after.empty()) {
    fail(errc::invalid, "a node of a graph cannot depend on an event that was not recorded in that graph");
  }
  group.keep_needed_content();
  for (const Requirement& need : group.requirements()) {
    steps_.front().buffers.emplace_back(need);
  }
  if (group.kept_until_done) {
    steps_.front().kept.push_back(group.kept_until_done);
  }

  type_ = group.described_as;
  translate_errors([&] {
    std::visit([&](auto& action) { take(group, action); }, group.action);
    if (type_ != NodeType::kernel && !(requests.arguments.empty() && required_.empty() && requests.sizes.empty())) {
      fail(errc::invalid, "only a kernel takes dynamic parameters, or its size from memory");
    }
    take_sizes(requests.sizes);
  });
}

void RecordedCommand::take(CommandGroup& /*group*/, std::monostate /*nothing*/) {}

void RecordedCommand::take(CommandGroup& group, const CommandGroup::RunKernel& kernel) {
  std::vector<Requirement> requirements(group.requirements().begin(), group.requirements().end());
  {
    const std::lock_guard lock(graph_mutex());
    for (const GraphRequests::Argument& argument : graph_requests(group).arguments) {
      slots_.push_back({argument.parameter, find_captured(group.bytes, argument), true});
    }
    for (const auto& parameter : required_) {
      if (parameter->need) {
        requirements.push_back(parameter->need->requirement());
      }
    }
  }
  check_placeholders(group.bytes, requirements);
  take_launch(group, kernel);
}

void RecordedCommand::take(CommandGroup& group, const CommandGroup::RunSourceKernel& source) {
  take_launch(group, group.lay_out(source));
  steps_.front().kept.push_back(source.kernel);
  for (const GraphRequests::Argument& argument : graph_requests(group).arguments) {
    slots_.push_back({argument.parameter, source.kernel->signature.parameters(argument.index).offset(), false});
  }
}

void RecordedCommand::take_launch(CommandGroup& group, const CommandGroup::RunKernel& kernel) {
  type_ = NodeType::kernel;
  has_reductions_ = kernel.combine.has_value();
  launch_ = kernel.launch;
  if (launch_.is_empty()) {
    launch_.group_size.reset();
  }
  if (!kernel.combine) {
    message() = recorder_.launch(launch_);
  } else {
    const client::Reductions reductions{group.partial_ranges, *kernel.combine};
    message() = recorder_.launch(launch_, &reductions);
    // They come from a queue's spares only if it began to record with this very command.
    const Partials partials = std::exchange(group.partials, {});
    steps_.front().memory.push_back(std::make_shared<OwnedMemory>(*job().find_allocation(partials.address), false));
    if (partials.last_use) {
      job().wait(*partials.last_use);
    }
    client::describe(*message().add_accesses(), {partials.address, partials.bytes, v1::ACCESS_MODE_DISCARD_WRITE});
  }
  launch_.arguments = {};
}

void RecordedCommand::take_sizes(const std::vector<DeviceValue>& sizes) {
  if (sizes.empty()) {
    return;
  }
  if (has_reductions_) {
    fail(errc::feature_not_supported,
         "a kernel with reductions cannot take its size from memory; give it the largest range and a test of its own");
  }
  if (sizes.size() != launch_.dimensions) {
    throw exception(errc::invalid, fmt::format("size_from was given {} sizes for a range of {} dimensions",
                                               sizes.size(), launch_.dimensions));
  }
  for (const DeviceValue& size : sizes) {
    *message().mutable_kernel()->add_size_from() = recorder_.value(size.address, size.bytes, "a kernel's size");
  }
}

void RecordedCommand::take(CommandGroup& /*group*/, const CommandGroup::CopyBox& copy) {
  type_ = NodeType::memcpy;
  if (bytes_in(copy.source) == 0) {
    return;
  }
  const std::optional<client::Copy> direct = as_one_copy(copy.destination, copy.source);
  if (std::optional<v1::GraphNode> node = direct ? recorder_.copy(*direct) : std::nullopt) {
    message() = std::move(*node);
  } else {
    steps_.front().work = ClientAction{copy};
  }
}

void RecordedCommand::take(CommandGroup& group, const CommandGroup::FillBox& fill) {
  type_ = type_ == NodeType::memset ? type_ : NodeType::memfill;
  if (!is_contiguous(fill.destination)) {
    steps_.front().work = ClientAction{fill, group.bytes};
  } else if (bytes_in(fill.destination) > 0) {
    message() = recorder_.fill(fill.destination.first, bytes_in(fill.destination), group.bytes);
  }
}

void RecordedCommand::take(CommandGroup& /*group*/, CommandGroup::HostTask& task) {
  type_ = NodeType::host_task;
  // Every replay calls the same object.
  const auto shared = std::make_shared<CommandGroup::HostTask>(std::move(task));
  steps_.front().work = ClientAction{CommandGroup::HostTask([shared] { (*shared)(); })};
}

void RecordedCommand::take(CommandGroup& group, const CommandGroup::RunGraph& graph) {
  type_ = NodeType::subgraph;
  graph.executable->check_same_scope(*group.owner);
  bulk_ = Bulk{.nodes = 2}.plus(graph.executable->bulk());
  if (bulk_.has_allocations) {
    fail(errc::invalid, "a graph that owns allocations cannot be a sub-graph");
  }
  Step last{recorder_.marker(), {0}};
  for (Step& step : graph.executable->steps()) {
    for (size_t& earlier : step.after) {
      ++earlier;
    }
    if (step.after.empty()) {
      step.after.push_back(0);
    }
    steps_.push_back(std::move(step));
  }
  std::vector<bool> followed(steps_.size());
  for (const Step& step : steps_) {
    for (const size_t earlier : step.after) {
      followed[earlier] = true;
    }
  }
  for (size_t index = 1; index < steps_.size(); ++index) {
    if (!followed[index]) {
      last.after.push_back(index);
    }
  }
  steps_.push_back(std::move(last));
}

void RecordedCommand::take(CommandGroup& group, const CommandGroup::Decide& decision) {
  for (const auto& body : {decision.body, decision.otherwise}) {
    if (body) {
      body->check_same_scope(*group.owner);
    }
  }
  const v1::Range condition = recorder_.value(decision.condition, decision.condition_bytes, "a condition");
  if (type_ == NodeType::ext_tandem_while) {
    *message().mutable_loop()->mutable_condition() = condition;
    return add_body(*message().mutable_loop()->mutable_body(), decision.body);
  }
  *message().mutable_branch()->mutable_condition() = condition;
  add_body(*message().mutable_branch()->mutable_if_not_zero(), decision.body);
  if (decision.otherwise) {
    add_body(*message().mutable_branch()->mutable_if_zero(), decision.otherwise);
  }
}

void RecordedCommand::add_body(v1::Graph& graph, const std::shared_ptr<ExecutableState>& body) {
  Bulk inner = body->bulk();
  ++inner.nesting;
  bulk_ = bulk_.plus(inner);
  Part part = body->as_one_part("the body of a while or if node");
  graph = std::move(std::get<v1::Graph>(part.work));
  Step& step = steps_.front();
  step.buffers.insert(step.buffers.end(), part.buffers.begin(), part.buffers.end());
  std::ranges::copy(body->memory(), std::back_inserter(step.memory));
  step.kept.push_back(body);
}

void RecordedCommand::take(CommandGroup& /*group*/, const CommandGroup::Allocate& memory) {
  type_ = NodeType::async_malloc;
  bulk_.has_allocations = true;
  const std::optional<client::Allocation> allocation = job().find_allocation(memory.address);
  if (allocation && allocation->kind != v1::MEMORY_KIND_DEVICE) {
    release(memory.address);
    fail(errc::invalid, "a graph can own only device memory");
  }
  allocated_ = allocation ? std::make_shared<OwnedMemory>(*allocation, true) : nullptr;
}

void RecordedCommand::take(CommandGroup& /*group*/, const CommandGroup::Free& memory) {
  type_ = NodeType::async_free;
  steps_.front().frees = memory.address;
}

std::vector<BufferNeed> RecordedCommand::buffers() const {
  std::vector<BufferNeed> needs;
  for (const Step& step : steps_) {
    needs.insert(needs.end(), step.buffers.begin(), step.buffers.end());
  }
  for (const auto& parameter : required_) {
    if (parameter->need) {
      needs.push_back(*parameter->need);
    }
  }
  return needs;
}

std::vector<Step> RecordedCommand::steps() const {
  std::vector<Step> steps = steps_;
  for (const Slot& slot : slots_) {
    const ParameterValue& value = slot.parameter->value;
    const std::vector<std::byte>& bytes = slot.is_captured ? value.captured : value.argument;
    auto& arguments = *std::get<v1::GraphNode>(steps[0].work).mutable_kernel()->mutable_launch()->mutable_arguments();
    std::memcpy(&arguments[slot.offset], bytes.data(), bytes.size());
  }
  if (!required_.empty()) {
    // An accessor may have come to overlap another.
    steps[0].buffers = buffers();
    for (BufferNeed& need : steps[0].buffers) {
      need.access.mode = need.access.mode == v1::ACCESS_MODE_READ ? need.access.mode : v1::ACCESS_MODE_READ_WRITE;
    }
  }
  return steps;
}

void RecordedCommand::reshape(const LaunchShape& shape) {
  if (type_ != NodeType::kernel) {
    fail(errc::invalid, "only a kernel node has a range to update");
  }
  if (shape.dimensions != launch_.dimensions) {
    throw exception(errc::invalid, fmt::format("a range of {} dimensions cannot replace one of {}", shape.dimensions,
                                               launch_.dimensions));
  }
  if (has_reductions_) {
    fail(errc::feature_not_supported, "the range of a kernel with reductions changes only with a whole-graph update");
  }
  v1::Launch& recorded = *message().mutable_kernel()->mutable_launch();
  client::Launch launch = launch_of(*launch_.kernel, std::as_bytes(std::span(recorded.arguments())), shape);
  launch.local_bytes = launch_.local_bytes;
  recorded = translate_errors([&] { return recorder_.launch(launch); }).kernel().launch();
}

}  // namespace sycl::detail
