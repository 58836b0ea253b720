#include "client/cpp/sycl/command_group.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/cpp/sycl/graph/executable.hpp"

namespace sycl::detail {
namespace {

std::array<std::uint64_t, 3> to_array(const Extent& extent) { return {extent[0], extent[1], extent[2]}; }

}  // namespace

size_t bytes_in(const BufferUse& use) { return use.box.size() * use.element_bytes; }

std::optional<client::Copy> as_one_copy(BufferUse destination, BufferUse source) {
  if (is_contiguous(destination) && is_contiguous(source)) {
    return client::Copy{destination.first, source.first, bytes_in(source)};
  }
  const auto reshape = [](BufferUse& dense, const BufferUse& model) {
    dense.element_bytes = model.element_bytes;
    dense.whole = dense.box = model.box;
  };
  if (is_contiguous(destination)) {
    reshape(destination, source);
  } else if (is_contiguous(source) && bytes_in(source) == bytes_in(destination)) {
    reshape(source, destination);
  }
  const size_t row_bytes = source.box[0] * source.element_bytes;
  if (row_bytes != destination.box[0] * destination.element_bytes || source.box[1] > destination.box[1] ||
      (source.box[2] > 1 && source.box[1] != destination.box[1])) {
    return std::nullopt;
  }
  const auto row_pitch = [](const BufferUse& use) { return use.whole[0] * use.element_bytes; };
  return client::Copy{destination.first,
                      source.first,
                      row_bytes,
                      source.box[1],
                      source.box[2],
                      row_pitch(destination),
                      row_pitch(destination) * destination.whole[1],
                      row_pitch(source),
                      row_pitch(source) * source.whole[1]};
}

client::Launch launch_of(const client::Kernel& kernel, std::span<const std::byte> arguments, const LaunchShape& shape) {
  return {&kernel,
          arguments,
          shape.dimensions,
          to_array(shape.global),
          shape.has_groups ? std::optional(to_array(shape.group)) : std::nullopt,
          to_array(shape.offset)};
}

void CommandGroup::check_no_action() const {
  if (!std::holds_alternative<std::monostate>(action)) {
    fail(errc::invalid, "a command group takes one action: a kernel, a copy, a fill, a host task or a graph");
  }
}

void CommandGroup::require(const BufferUse& use) {
  if (use.storage != nullptr && use.box.size() > 0) {
    require(Requirement(use));
  }
}

void CommandGroup::require(Requirement need) {
  if (std::ranges::find(requirements_, need) == requirements_.end()) {
    requirements_.push_back(std::move(need));
  }
}

bool CommandGroup::uses(const BufferStorage& storage) const {
  return std::ranges::any_of(requirements_, [&](const Requirement& need) { return need.buffer.get() == &storage; });
}

void check_shape(const LaunchShape& shape, bool uses_local_memory) {
  if (!shape.has_groups) {
    if (uses_local_memory) {
      fail(errc::kernel_argument, "a local_accessor needs a parallel_for over an nd_range");
    }
  } else if (shape.global.size() > 0 && (shape.group.size() == 0 || shape.group.size() > max_group_size)) {
    throw exception(errc::nd_range,
                    fmt::format("a work-group has 1 to {} work-items, not {}", max_group_size, shape.group.size()));
  }
}

client::Launch CommandGroup::make_launch(const client::Kernel& kernel, std::span<const std::byte> arguments,
                                         const LaunchShape& shape) const {
  client::Launch launch = launch_of(kernel, arguments, shape);
  launch.local_bytes = shape.has_groups ? local_bytes : 0;
  if (const size_t limit = describe(owner->state()->target).local_memory_bytes(); launch.local_bytes > limit) {
    throw exception(errc::memory_allocation,
                    fmt::format("the command group needs more than the device's {} bytes of local memory", limit));
  }
  return launch;
}

const client::Kernel& CommandGroup::choose_code() const {
  if (bundle && name != nullptr) {
    check_in_bundle(*bundle, *name, owner->state()->target);
  }
  return load_kernel(*entry, bundle ? bundle->constants : constants);
}

CommandGroup::RunKernel CommandGroup::lay_out(const RunSourceKernel& source) {
  check_shape(source.shape, local_bytes > 0);
  source_arguments.lay_out(source.kernel->signature, bytes);
  return {make_launch(*source.kernel->kernel, bytes, source.shape)};
}

client::Placement CommandGroup::placement() const {
  return {.queue = owner->state()->core.get(),
          .after = after,
          .accesses = accesses_,
          .role = role,
          .behind = behind,
          .may_be_timed = may_be_timed};
}

void CommandGroup::keep_needed_content() {
  for (Requirement& need : requirements_) {
    const auto keeps_content = [&](const Requirement& other) {
      return other.buffer == need.buffer && other.mode != v1::ACCESS_MODE_DISCARD_WRITE &&
             other.bytes.overlaps(need.bytes);
    };
    if (need.mode == v1::ACCESS_MODE_DISCARD_WRITE && std::ranges::any_of(requirements_, keeps_content)) {
      need.mode = v1::ACCESS_MODE_READ_WRITE;
    }
  }
}

std::unique_lock<std::mutex> CommandGroup::declare_accesses() {
  if (requirements_.empty()) {
    return {};
  }
  std::unique_lock lock(submission_mutex());
  keep_needed_content();
  for (const Requirement& need : requirements_) {
    accesses_.push_back(need.access());
    if (!std::holds_alternative<HostTask>(action)) {
      need.buffer->before_device_use(need);
    } else if (client::EventPtr arrival = need.buffer->before_host_use(need)) {
      after.push_back(std::move(arrival));
    }
  }
  return lock;
}

client::EventPtr CommandGroup::submit() {
  for (const Requirement& need : requirements_) {
    need.buffer->take_shared_data();
  }
  client::EventPtr outcome = submit_action();
  for (const Requirement& need : requirements_) {
    if (client::EventPtr given = need.buffer->give_shared_data(need, owner->state()->core.get(), outcome)) {
      outcome = std::move(given);
    }
  }
  return outcome;
}

client::EventPtr CommandGroup::submit_action() {
  if (std::holds_alternative<RunKernel>(action)) {
    check_placeholders(bytes, requirements_);
  } else if (const auto* graph = std::get_if<RunGraph>(&action)) {
    // The graph takes the action's place.
    return std::shared_ptr(graph->executable)->submit(*this);
  }
  const std::unique_lock lock = declare_accesses();
  client::EventPtr outcome = std::visit(
      [&](auto& chosen) -> client::EventPtr {
        if constexpr (requires { this->run(chosen); }) {
          return run(chosen);
        } else {
          fail(errc::invalid, "run_while and run_if are only for the nodes of a command_graph");
        }
      },
      action);
  if (kept_until_done) {
    job().when_ended(outcome, [kept = std::move(kept_until_done)] {});
  }
  return outcome;
}

client::EventPtr CommandGroup::submit_replay(const client::Graph& graph) {
  const std::unique_lock lock = declare_accesses();
  return job().replay(placement(), graph);
}

void CommandGroup::clear() {
  if (partials.address != nullptr) {
    owner->state()->return_partials(std::exchange(partials, {}));
  }
  action = {};
  after.clear();
  wait_list.reset();
  bundle.reset();
  constants.clear();
  source_arguments.clear();
  local_bytes = 0;
  partial_ranges.clear();
  kept_until_done.reset();
  described_as = NodeType::empty;
  for_graph.reset();
  behind = nullptr;
  may_be_timed = true;
  requirements_.clear();
  accesses_.clear();
}

client::EventPtr CommandGroup::run(std::monostate /*nothing*/) { return job().marker(placement()); }

client::EventPtr CommandGroup::run(const RunKernel& kernel) {
  if (kernel.launch.is_empty()) {
    // A reduction over nothing may still have to store its identity.
    return kernel.combine ? job().launch(placement(), *kernel.combine) : job().marker(placement());
  }
  if (!kernel.combine) {
    return job().launch(placement(), kernel.launch);
  }
  accesses_.push_back({partials.address, partials.bytes, v1::ACCESS_MODE_DISCARD_WRITE});
  const client::Reductions reductions{partial_ranges, *kernel.combine};
  return partials.last_use = job().launch(placement(), kernel.launch, &reductions);
}

client::EventPtr CommandGroup::run(const RunSourceKernel& source) { return run(lay_out(source)); }

client::EventPtr CommandGroup::run(const Allocate& /*memory*/) { return job().marker(placement()); }

client::EventPtr CommandGroup::run(const Free& memory) {
  release(memory.address);
  return job().marker(placement());
}

client::EventPtr CommandGroup::run_staged(const BufferUse& destination, size_t staged_bytes,
                                          const std::function<client::EventPtr(const BufferUse& staging)>& produce) {
  const std::shared_ptr<void> memory(job().allocate(staged_bytes, v1::MEMORY_KIND_BUFFER),
                                     [](void* address) { job().release(address); });
  const BufferUse staging{nullptr, static_cast<std::byte*>(memory.get()), staged_bytes, {}, {}};
  const std::optional<client::Copy> second = as_one_copy(destination, staging);
  if (!second) {
    fail(errc::feature_not_supported,
         "a copy into an accessor with gaps must fill it, or have rows of the same length");
  }
  after.push_back(produce(staging));
  return job().copy(placement(), *second);
}

client::EventPtr CommandGroup::run(const CopyBox& copy) {
  if (bytes_in(copy.source) == 0) {
    return job().marker(placement());
  }
  if (const std::optional<client::Copy> direct = as_one_copy(copy.destination, copy.source)) {
    return job().copy(placement(), *direct);
  }
  return run_staged(copy.destination, bytes_in(copy.source), [&](const BufferUse& staging) {
    return job().copy(placement(), *as_one_copy(staging, copy.source));
  });
}

client::EventPtr CommandGroup::run(const FillBox& fill) {
  const auto fill_dense = [&](const BufferUse& dense) {
    return job().fill(placement(), dense.first, bytes_in(dense), bytes);
  };
  if (bytes_in(fill.destination) == 0) {
    return job().marker(placement());
  }
  return is_contiguous(fill.destination) ? fill_dense(fill.destination)
                                         : run_staged(fill.destination, bytes_in(fill.destination), fill_dense);
}

client::EventPtr CommandGroup::run(HostTask& task) {
  client::EventPtr gate = job().host_task(placement(), [work = std::move(task), thrown = owner->state()->thrown] {
    try {
      work();
    } catch (...) {
      const std::lock_guard lock(thrown->mutex);
      thrown->oldest_first.push_back(std::current_exception());
      throw;
    }
  });
  for (const Requirement& need : requirements_) {
    need.buffer->after_host_use(need, gate);
  }
  return gate;
}

}  // namespace sycl::detail
