// The handler's half of a command group: recording.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "client/cpp/sycl/command_group.hpp"
#include "client/cpp/sycl/graph/modifiable.hpp"
#include "client/cpp/sycl/kernel_demands.hpp"
#include "support/rounding.hpp"

namespace sycl {
namespace detail {
namespace {

/// What commands.proto asks of local pointers.
constexpr size_t block_alignment = 128;

/// A GPU's wave, and a few of a CPU's vectors: small enough that a CPU reads a group's stretch nearly in order.
constexpr size_t range_reduction_group = 64;
constexpr size_t combine_group = 256;

using ::tandem::support::divide_up;
using ::tandem::support::round_up;

std::span<const std::byte> store(std::vector<std::byte>& block, const void* bytes, size_t size) {
  block.assign(static_cast<const std::byte*>(bytes), static_cast<const std::byte*>(bytes) + size);
  return block;
}

/// A command group may make a local accessor that its kernel does not capture.
bool captures_local_memory(const CommandGroup& commands, const Closure& closure) {
  const std::string_view mark(reinterpret_cast<const char*>(&local_accessor_mark), sizeof local_accessor_mark);
  return commands.local_bytes > 0 &&
         std::string_view(static_cast<const char*>(closure.bytes), closure.size).find(mark) != std::string_view::npos;
}

/// The launch of the program's kernel.
client::Launch record(CommandGroup& commands, const Closure& closure, const LaunchShape& shape) {
  commands.entry = closure.entry;
  commands.name = closure.name;
  return commands.make_launch(commands.choose_code(), store(commands.bytes, closure.bytes, closure.size), shape);
}

/// A bundle or a constant may be given after the kernel.
void choose_code_again(CommandGroup& commands) {
  if (auto* kernel = std::get_if<CommandGroup::RunKernel>(&commands.action)) {
    kernel->launch.kernel = &commands.choose_code();
  }
}

void check_no_bundle(const CommandGroup& commands) {
  if (commands.bundle) {
    fail(errc::invalid, "after use_kernel_bundle, specialisation constants are the bundle's and not the handler's");
  }
}

/// Large values get smaller groups, so that a tree fits in the local memory that every device has.
size_t fitting_group(size_t wanted, size_t value_bytes) {
  constexpr size_t local_bytes = size_t{16} << 10;
  return std::clamp<size_t>(std::bit_floor(local_bytes / value_bytes), 1, wanted);
}

void tile_range(ReductionPlan& plan, const LaunchShape& shape, size_t group_size, size_t values) {
  const size_t width = shape.dimensions == 1 ? group_size : std::min(std::bit_ceil(shape.global[0]), group_size);
  const size_t height = group_size / width;
  plan.tiling.rows = shape.global[1] * shape.global[2];
  plan.tiling.tiles_per_row = divide_up(shape.global[0], width);
  const size_t tiles = plan.tiling.tiles_per_row * divide_up(plan.tiling.rows, height);

  // A small range may be heavy in each element, and gets a group for every tile. Beyond that the groups and their
  // lengths grow alike: enough groups to fill a GPU, and long ones beside which their trees, one for each value, are
  // cheap.
  const double tiles_per_tree = static_cast<double>(tiles) / static_cast<double>(values);
  const size_t wanted_groups = std::max<size_t>(64, 8 * std::sqrt(tiles_per_tree));
  plan.tiling.steps = std::max<size_t>(divide_up(tiles, wanted_groups), 1);
  plan.groups = divide_up(tiles, plan.tiling.steps);
  plan.shape = nd_range<2>({height, plan.groups * width}, {height, width});
  plan.shape.dimensions = std::min(shape.dimensions, 2U);
}

}  // namespace

void require(handler& group, const BufferUse& use) { group.commands().require(use); }

size_t reserve_local_memory(handler& group, const Extent& extent, size_t element_bytes, size_t alignment) {
  size_t& used = group.commands().local_bytes;
  const size_t offset = round_up(used, block_alignment);
  const size_t limit = describe(group.commands().owner->state()->target).local_memory_bytes();
  if (alignment > block_alignment) {
    fail(errc::feature_not_supported, "local memory is aligned to at most 128 bytes");
  }
  // Too much is an error only for a launch that has groups. Until then, the sum must just not overflow.
  const bool is_excessive =
      std::ranges::any_of(extent.values, [&](size_t size) { return size > limit; }) || extent.size() > limit;
  used = std::min(offset + (is_excessive ? limit + 1 : extent.size()) * element_bytes, limit + 1);
  return offset;
}

void launch(handler& group, const Closure& closure, const LaunchShape& shape) {
  CommandGroup& commands = group.commands();
  commands.check_no_action();
  check_demands(*closure.entry, commands.owner->state()->target, shape);
  check_shape(shape, captures_local_memory(commands, closure));
  commands.action = CommandGroup::RunKernel{record(commands, closure, shape)};
}

void launch_work_groups(handler& group, const Closure& closure, const LaunchShape& groups, const Extent& group_size) {
  CommandGroup& commands = group.commands();
  commands.check_no_action();
  LaunchShape shape = groups;
  shape.has_groups = true;
  shape.group = group_size;
  check_demands(*closure.entry, commands.owner->state()->target, shape);
  check_shape(shape, false);
  // Unless each needs local memory of its own, the server may run groups side by side, as it does work-items.
  shape.has_groups = commands.local_bytes > 0;
  shape.group = {};
  commands.action = CommandGroup::RunKernel{record(commands, closure, shape)};
}

ReductionPlan plan_reductions(handler& group, const LaunchShape& shape, const ReductionSize* sizes, size_t count,
                              void** partials) {
  CommandGroup& commands = group.commands();
  commands.check_no_action();
  check_shape(shape, false);
  size_t value_bytes = 1;
  size_t values = 0;
  for (const ReductionSize& size : std::span(sizes, count)) {
    value_bytes = std::max(value_bytes, size.value_bytes);
    values += size.values;
  }

  ReductionPlan plan;
  plan.asked = shape;
  if (shape.has_groups) {
    plan.shape = shape;
    plan.groups = shape.global.size() == 0 ? 0 : shape.global.size() / shape.group.size();
  } else {
    tile_range(plan, shape, fitting_group(range_reduction_group, value_bytes), values);
  }
  plan.scratch_offset = reserve_local_memory(group, plan.shape.group, value_bytes, 1);
  const size_t combiners = fitting_group(plan.groups > 1024 ? combine_group : range_reduction_group, value_bytes);
  plan.combine_shape = nd_range<1>(combiners, combiners);
  plan.combine_local_bytes = combiners * value_bytes;

  const auto bytes_for = [&](size_t i) {
    return std::max<size_t>(plan.groups, 1) * sizes[i].values * sizes[i].value_bytes;
  };
  size_t total = 0;
  for (size_t i = 0; i < count; ++i) {
    total += round_up(bytes_for(i), block_alignment);
  }
  commands.partials = commands.owner->state()->take_partials(total);
  auto* next = static_cast<std::byte*>(commands.partials.address);
  for (size_t i = 0; i < count; ++i) {
    partials[i] = next;
    commands.partial_ranges.emplace_back(next, bytes_for(i));
    next += round_up(bytes_for(i), block_alignment);
  }
  return plan;
}

void launch_reductions(handler& group, const ReductionPlan& plan, const Closure& first, const Closure& combine) {
  CommandGroup& commands = group.commands();
  check_demands(*first.entry, commands.owner->state()->target, plan.asked);
  check_shape(plan.asked, captures_local_memory(commands, first));
  CommandGroup::RunKernel kernel{
      record(commands, first, plan.shape),
      launch_of(load_kernel(*combine.entry), store(commands.combine_bytes, combine.bytes, combine.size),
                plan.combine_shape)};
  kernel.combine->local_bytes = plan.combine_local_bytes;
  commands.action = kernel;
}

}  // namespace detail

using detail::CommandGroup;

handler::handler(const queue& owner) : commands_(owner.state()->spare_commands.exchange(nullptr)) {
  if (commands_ == nullptr) {
    commands_ = new CommandGroup;
  }
  commands_->owner = &owner;
}

handler::~handler() {
  commands_->clear();
  delete commands_->owner->state()->spare_commands.exchange(commands_);
}

event handler::submit() {
  if (commands_->for_graph || commands_->owner->state()->may_be_recording.load(std::memory_order_relaxed)) {
    if (std::optional<event> recorded = detail::GraphState::record(*commands_)) {
      return *recorded;
    }
  }
  return {detail::Internal{}, detail::translate_errors([&] { return commands_->submit(); }), commands_->owner->state(),
          std::move(commands_->wait_list)};
}

void handler::depends_on(detail::Events events) {
  for (const event& earlier : events) {
    if (earlier.is_recorded()) {
      detail::graph_requests(*commands_).after.push_back(std::static_pointer_cast<detail::NodeState>(earlier.state()));
    } else if (earlier.state()) {
      commands_->after.push_back(std::static_pointer_cast<detail::client::Event>(earlier.state()));
      if (!commands_->wait_list) {
        commands_->wait_list = std::make_shared<detail::WaitList>();
      }
      commands_->wait_list->add(earlier);
    }
  }
}

void handler::use_kernel_bundle(const kernel_bundle<bundle_state::executable>& bundle) {
  if (!commands_->constants.empty()) {
    detail::fail(errc::invalid, "use_kernel_bundle cannot follow set_specialization_constant");
  }
  if (bundle.get_context() != commands_->owner->get_context()) {
    detail::fail(errc::invalid, "the kernel bundle and the queue have different contexts");
  }
  commands_->bundle = bundle.state();
  detail::choose_code_again(*commands_);
}

void handler::set_constant(const detail::ConstantKey& key, std::string bytes) {
  detail::check_no_bundle(*commands_);
  commands_->constants[&key] = std::move(bytes);
  detail::choose_code_again(*commands_);
}

const std::string* handler::find_constant(const detail::ConstantKey& key) const {
  detail::check_no_bundle(*commands_);
  return detail::find_value(commands_->constants, key);
}

void handler::set_host_task(std::function<void()> task) {
  commands_->check_no_action();
  commands_->action = std::move(task);
}

void handler::launch(const kernel& built, const detail::LaunchShape& shape) {
  commands_->check_no_action();
  if (!built.state()->kernel) {
    detail::fail(errc::invalid, "a C++ kernel is launched with its function object, after use_kernel_bundle");
  }
  commands_->action = CommandGroup::RunSourceKernel{built.state(), shape};
}

void handler::set_argument(int index, const void* bytes, size_t size, bool is_local) {
  commands_->source_arguments.set(index, {static_cast<const std::byte*>(bytes), size}, is_local);
}

void handler::describe_as(detail::NodeType type) { commands_->described_as = type; }

void handler::memcpy(void* destination, const void* source, size_t bytes) {
  copy_box(dense(destination, 1, bytes), dense(source, 1, bytes));
}

void handler::copy_box(const detail::BufferUse& destination, const detail::BufferUse& source) {
  commands_->check_no_action();
  const size_t bytes = detail::bytes_in(source);
  if (detail::bytes_in(destination) < bytes) {
    detail::fail(errc::invalid, "the destination of a copy is smaller than its source");
  }
  if (bytes > 0 && (destination.first == nullptr || source.first == nullptr)) {
    detail::fail(errc::invalid, "a copy was given a null pointer");
  }
  commands_->require(source);
  commands_->require(destination);
  commands_->action = CommandGroup::CopyBox{destination, source};
}

void handler::fill_box(const detail::BufferUse& destination, const void* pattern) {
  commands_->check_no_action();
  commands_->require(destination);
  detail::store(commands_->bytes, pattern, destination.element_bytes);
  commands_->action = CommandGroup::FillBox{destination};
}

void handler::keep_until_done(std::shared_ptr<const void> owner) { commands_->kept_until_done = std::move(owner); }

}  // namespace sycl
