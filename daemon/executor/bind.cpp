#include "daemon/executor/bind.hpp"

#include <fmt/format.h>

#include <bitset>

#include "daemon/devices/reach.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/strays.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Allocation;
using scheduler::Range;
using scheduler::Use;
using scheduler::Write;

constexpr std::uint64_t most_work_items = std::uint64_t{1} << 62;
/// Every device takes groups of the largest size; the smallest fills a vector.
constexpr std::uint64_t largest_chosen_group = 256;
constexpr std::uint64_t smallest_chosen_group = 16;
/// A small range gets smaller groups, so that there are this many to share out.
constexpr std::uint64_t wanted_groups = 64;

/// UINT64_MAX if it overflows.
std::uint64_t volume(const kernels::Extent& extent) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(extent[0], extent[1], &product) || __builtin_mul_overflow(product, extent[2], &product)
             ? UINT64_MAX
             : product;
}

std::string text(const kernels::Extent& extent, const kernels::Geometry& geometry) {
  return fmt::format("{}", fmt::join(std::span(extent).first(geometry.dimensions), " x "));
}

/// The largest up to `limit`, but a multiple of `step` if there is one.
std::uint64_t best_divisor(std::uint64_t value, std::uint64_t limit, std::uint64_t step) {
  step = value % step == 0 ? step : 1;
  std::uint64_t divisor = std::min(value, limit) / step * step;
  while (value % divisor != 0) {
    divisor -= step;
  }
  return divisor;
}

/// A group size that divides the global size. It depends on nothing else, so that results do not vary by device.
kernels::Extent choose_group_size(const kernels::Extent& global_size) {
  std::uint64_t room = std::clamp(volume(global_size) / wanted_groups, smallest_chosen_group, largest_chosen_group);
  kernels::Extent group{};
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    group[dimension] = best_divisor(global_size[dimension], room, dimension == 0 ? smallest_chosen_group : 1);
    room /= group[dimension];
  }
  return group;
}

class Binder {
 public:
  Binder(Node& node, KernelWork& work, scheduler::Allocations& allocations, const v1::Device& limits)
      : node_(node), work_(work), allocations_(allocations), limits_(limits), declared_(node.footprint.size()) {
    for (const Launch* launch : {&work.launch, work.combine.get()}) {
      if (launch != nullptr && launch->kernel && launch->kernel->portable && !launch->empty()) {
        const kernels::KernelFacts& facts = launch->kernel->portable->facts();
        work.reads_anywhere = work.reads_anywhere || facts.reads_anywhere();
        work.writes_anywhere = work.writes_anywhere || facts.writes_anywhere();
        if (facts.checked()) {
          node.requested_device = cpu_device;
        }
      }
    }
  }

  void bind(Launch& launch) {
    if (!launch.kernel || !launch.kernel->portable) {
      if (launch.kernel) {
        node_.fail(launch.kernel->error, launch.kernel->failure);
      }
      guess_pointers(launch);
      return;
    }
    launch.call.kernel = launch.kernel->portable;
    if (!launch.empty()) {
      check_arguments(launch);
      const bool has_box = settle_groups(launch);
      follow_pointers(launch, has_box ? std::optional<Reach>(launch.call) : std::nullopt);
    }
  }

  /// A node that fails keeps all that it declared, and so poisons that.
  void drop_narrowed_declarations() {
    for (std::size_t index = std::min(declared_, most_narrowed); !node_.failure && index-- > 0;) {
      if (narrowed_[index]) {
        node_.footprint.erase(node_.footprint.begin() + static_cast<std::ptrdiff_t>(index));
      }
    }
  }

 private:
  static constexpr std::size_t most_narrowed = 64;

  /// Of an allocation for which the node declares ranges, only what lies in those counts. It takes their place, unless
  /// they give up the content, which is cheaper still.
  void use(Allocation& allocation, const Use& found) {
    bool is_declared = false;
    for (std::size_t index = 0; index < declared_; ++index) {
      const Use declared = node_.footprint[index];
      if (!allocation.range.contains(declared.range)) {
        continue;
      }
      is_declared = true;
      if (declared.write != Write::must && index < most_narrowed && !work_.reaches_anywhere()) {
        narrowed_[index] = true;
        add(allocation,
            {found.range.clipped_to(declared.range), found.reads, declared.writes() ? found.write : Write::never});
      }
    }
    if (!is_declared) {
      add(allocation, found);
    }
  }

  void add(Allocation& allocation, const Use& use) {
    // Even a pointer that this launch never follows needs its allocation on the device.
    node_.use(allocation, use.range.empty() ? Use{{allocation.range.begin, allocation.range.begin + 1}} : use);
  }

  void use_ranges(Allocation& allocation, Reach::Ranges ranges) {
    const Range read = work_.reads_anywhere ? allocation.range : ranges.may_read;
    const Range written = work_.writes_anywhere ? allocation.range : ranges.may_write;
    const Range certain = ranges.must_write.empty() ? Range{written.end, written.end} : ranges.must_write;
    const bool updates = read == written;
    if (written.empty() || (!updates && !read.empty())) {
      use(allocation, {read, true, Write::never});
    }
    for (const Use& part : {Use{{written.begin, certain.begin}, updates, Write::may},
                            Use{certain, updates, Write::must}, Use{{certain.end, written.end}, updates, Write::may}}) {
      if (!part.range.empty()) {
        use(allocation, part);
      }
    }
  }

  /// Nothing is known of a kernel that did not compile, so it would have written wherever its arguments point.
  void guess_pointers(const Launch& launch) {
    for (std::size_t offset = 0; offset < launch.call.arguments.size(); offset += sizeof(std::uint64_t)) {
      if (Allocation* allocation = allocations_.find(argument(launch.call, offset), node_.id)) {
        use(*allocation, {allocation->range, false, Write::may});
      }
    }
  }

  void follow_pointers(const Launch& launch, const std::optional<Reach>& reach) {
    const kernels::KernelFacts& facts = launch.call.kernel->facts();
    for (const kernels::PointerArgument& pointer : facts.pointers()) {
      if (pointer.offset() >= launch.kernel->signature->argument_bytes()) {
        // The buffer for printf, which is no allocation.
        continue;
      }
      const std::uint64_t address = argument(launch.call, pointer.offset());
      if (Allocation* allocation = allocations_.find(address, node_.id)) {
        const Range all = allocation->range;
        use_ranges(*allocation,
                   reach ? reach->ranges(pointer, all) : Reach::Ranges{{}, pointer.writes() ? all : Range{}, {}});
        // A checked kernel is left to run, since it can name the line.
        if (const auto stray = reach && !facts.checked() ? reach->stray(pointer, all) : std::nullopt) {
          node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT, describe_stray(*launch.kernel, launch.call, *stray, all));
        }
      } else if (address != 0 && (pointer.reads() || pointer.writes())) {
        node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT,
                   fmt::format("{} is {:#x}, which is in no live allocation; kernels cannot reach freed memory or the "
                               "program's ordinary memory",
                               name_argument(*launch.kernel, pointer.offset()), address));
      }
    }
  }

  void check_arguments(const Launch& launch) {
    const kernels::KernelFacts& facts = launch.call.kernel->facts();
    const std::size_t bytes = launch.call.arguments.size();
    const std::size_t needed = launch.kernel->signature->argument_bytes();
    if (bytes < needed || bytes > limits_.max_argument_bytes()) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT,
                 fmt::format("the arguments have {} bytes, but the kernel takes {} and the device at most {}", bytes,
                             needed, limits_.max_argument_bytes()));
    }
    if (const auto local = facts.static_local_bytes() + launch.call.local_bytes; local > limits_.local_memory_bytes()) {
      node_.fail(v1::ERROR_CODE_OUT_OF_MEMORY,
                 fmt::format("a group needs {} bytes of local memory, and the device has {}", local,
                             limits_.local_memory_bytes()));
    }
    for (const v1::Parameter& parameter : launch.kernel->signature->parameters()) {
      if (parameter.kind() != v1::PARAMETER_KIND_LOCAL_POINTER) {
        continue;
      }
      if (const auto offset = argument(launch.call, parameter.offset());
          offset > launch.call.local_bytes || offset % kernels::block_alignment != 0) {
        node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT,
                   fmt::format("{} is {}, which is not a multiple of {} within the launch's {} local bytes",
                               name_argument(*launch.kernel, parameter.offset()), offset, kernels::block_alignment,
                               launch.call.local_bytes));
      }
    }
  }

  /// False if the launch is refused.
  bool settle_groups(Launch& launch) {
    kernels::Geometry& geometry = launch.call.geometry;
    const bool in_groups = launch.call.kernel->facts().observes_groups();
    if (volume(geometry.global_size) > most_work_items || std::ranges::max(geometry.global_offset) > most_work_items) {
      return refuse(fmt::format("the range {} or its offset exceeds 2^62", text(geometry.global_size, geometry)));
    }

    if (const auto& sizes = launch.kernel->signature->required_group_size(); sizes.size() == 3) {
      const kernels::Extent required{sizes[0], sizes[1], sizes[2]};
      if (launch.has_group_size && geometry.group_size != required) {
        return refuse(fmt::format("the group size is {}, but the kernel requires {}",
                                  text(geometry.group_size, geometry), fmt::join(required, " x ")));
      }
      geometry.group_size = required;
    } else if (in_groups && !launch.has_group_size) {
      geometry.group_size = choose_group_size(geometry.global_size);
    }

    for (int dimension = 0; dimension < 3; ++dimension) {
      const std::uint64_t group = geometry.group_size[dimension];
      if (group == 0 || geometry.global_size[dimension] % group != 0) {
        return refuse(fmt::format("the group size {} does not divide the range {}", text(geometry.group_size, geometry),
                                  text(geometry.global_size, geometry)));
      }
      if (group > limits_.max_group_extent(dimension) || volume(geometry.group_size) > limits_.max_group_size()) {
        return refuse(fmt::format("the group size {} exceeds the device's limit of {} work-items, or {}",
                                  text(geometry.group_size, geometry), limits_.max_group_size(),
                                  fmt::join(limits_.max_group_extent(), " x ")));
      }
      launch.call.box.end[dimension] = geometry.global_size[dimension] / (in_groups ? group : 1);
    }
    return true;
  }

  bool refuse(const std::string& message) {
    node_.fail(v1::ERROR_CODE_INVALID_RANGE, message);
    return false;
  }

  Node& node_;
  KernelWork& work_;
  scheduler::Allocations& allocations_;
  const v1::Device& limits_;
  /// How many of the footprint's first uses were declared.
  std::size_t declared_;
  /// Those for which narrower uses have been added.
  std::bitset<most_narrowed> narrowed_;
};

}  // namespace

void bind(Node& node, KernelWork& work, scheduler::Allocations& allocations, const v1::Device& limits) {
  Binder binder(node, work, allocations, limits);
  binder.bind(work.launch);
  if (work.combine) {
    // So that a failure names the right kernel.
    work.combining = true;
    binder.bind(*work.combine);
    work.combining = work.launch.empty();
  }
  binder.drop_narrowed_declarations();
}

void add_all_usm(Node& node, const KernelWork& work, scheduler::Allocations& allocations) {
  const std::vector<Allocation*> mentioned = node.allocations;
  allocations.visit_usm(node.id, [&](Allocation& allocation) {
    if (!std::ranges::binary_search(mentioned, allocation.range.begin, {},
                                    [](const Allocation* each) { return each->range.begin; })) {
      node.use(allocation, {allocation.range, work.reads_anywhere, work.writes_anywhere ? Write::may : Write::never});
    }
  });
}

}  // namespace tandem::daemon
