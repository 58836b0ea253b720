#include "daemon/executor/bind.hpp"

#include <fmt/format.h>

#include "daemon/devices/reach.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Allocation;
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

std::string name_argument(const Kernel& kernel, std::uint32_t offset) {
  int index = 0;
  for (const v1::Parameter& parameter : kernel.signature->parameters()) {
    if (offset >= parameter.offset() && offset - parameter.offset() < parameter.bytes()) {
      const std::string name = fmt::format(fmt::runtime(parameter.name().empty() ? "argument {}" : "argument {} '{}'"),
                                           index, parameter.name());
      return parameter.kind() == v1::PARAMETER_KIND_VALUE
                 ? fmt::format("the pointer at byte {} of {}", offset - parameter.offset(), name)
                 : name;
    }
    ++index;
  }
  return fmt::format("the pointer at byte {} of the arguments", offset);
}

class Binder {
 public:
  Binder(Node& node, KernelWork& work, scheduler::Allocations& allocations, const v1::Device& limits)
      : node_(node), work_(work), allocations_(allocations), limits_(limits), declared_(node.footprint.size()) {}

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

 private:
  /// What was declared of an allocation stands in place of what analysis found.
  void use(Allocation& allocation, scheduler::Range range, bool reads, bool writes) {
    const auto inside = [&](const Use& use) { return allocation.range.contains(use.range); };
    if (std::ranges::none_of(std::span(node_.footprint).first(declared_), inside)) {
      // Even a pointer that this launch never follows needs its allocation on the device.
      node_.use(allocation, range.empty() ? Use{{allocation.range.begin, allocation.range.begin + 1}}
                                          : Use{range, reads, writes ? Write::may : Write::never});
    }
  }

  /// Nothing is known of a kernel that did not compile, so it would have written wherever its arguments point.
  void guess_pointers(const Launch& launch) {
    for (std::size_t offset = 0; offset < launch.call.arguments.size(); offset += sizeof(std::uint64_t)) {
      if (Allocation* allocation = allocations_.find(argument(launch.call, offset), node_.id)) {
        use(*allocation, allocation->range, false, true);
      }
    }
  }

  void follow_pointers(const Launch& launch, const std::optional<Reach>& reach) {
    const kernels::KernelFacts& facts = launch.call.kernel->facts();
    work_.reads_anywhere = work_.reads_anywhere || facts.reads_anywhere();
    work_.writes_anywhere = work_.writes_anywhere || facts.writes_anywhere();
    for (const kernels::PointerArgument& pointer : facts.pointers()) {
      if (pointer.offset() >= launch.kernel->signature->argument_bytes()) {
        // The buffer for printf, which is no allocation.
        continue;
      }
      const std::uint64_t address = argument(launch.call, pointer.offset());
      if (Allocation* allocation = allocations_.find(address, node_.id)) {
        use(*allocation, reach ? reach->through(pointer, allocation->range) : allocation->range,
            pointer.reads() || facts.reads_anywhere(), pointer.writes() || facts.writes_anywhere());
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
};

/// The largest up to `limit`, but a multiple of `step` if there is one.
std::uint64_t best_divisor(std::uint64_t value, std::uint64_t limit, std::uint64_t step) {
  step = value % step == 0 ? step : 1;
  std::uint64_t divisor = std::min(value, limit) / step * step;
  while (value % divisor != 0) {
    divisor -= step;
  }
  return divisor;
}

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

kernels::Extent choose_group_size(const kernels::Extent& global_size) {
  std::uint64_t room = std::clamp(volume(global_size) / wanted_groups, smallest_chosen_group, largest_chosen_group);
  kernels::Extent group{};
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    group[dimension] = best_divisor(global_size[dimension], room, dimension == 0 ? smallest_chosen_group : 1);
    room /= group[dimension];
  }
  return group;
}

}  // namespace tandem::daemon
