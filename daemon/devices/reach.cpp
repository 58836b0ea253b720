#include "daemon/devices/reach.hpp"

#include <algorithm>
#include <bit>

#include "scheduler/formulas/outline.hpp"

namespace tandem::daemon {

using scheduler::Interval;
using scheduler::Pattern;
using scheduler::Range;
using scheduler::Term;

/// What the formulas give for one kernel and one set of values, at the nominal address.
struct Outline {
  struct Pointer {
    std::uint32_t offset = 0;
    Reach::Ranges ranges = {};
    /// Spans the accesses that no data decide, which are the only ones that can be certain to stray.
    Range determined = {};
    /// Offsets outside which a search has found no stray.
    Interval searched = {};
  };

  const kernels::PortableKernel* kernel = nullptr;
  /// Tells the kernel from a later one at its address.
  std::weak_ptr<const kernels::PortableKernel> life;
  scheduler::LaunchValues values;
  /// Those that the formulas use.
  std::vector<std::uint64_t> arguments;

  std::vector<Pattern> patterns;
  /// Those that have accesses, in order of offset.
  std::vector<Pointer> pointers;
};

namespace {

constexpr unsigned memory_bits = 8;

struct ThreadMemory {
  scheduler::Outliner outliner;
  std::vector<std::uint64_t> arguments;
  std::array<std::shared_ptr<Outline>, std::size_t{1} << memory_bits> recent;
};

ThreadMemory& thread_memory() {
  thread_local const auto memory = std::make_unique<ThreadMemory>();
  return *memory;
}

/// The elements are too long to be stored inside a string, so they lie on the heap, which aligns them.
template <typename Element>
std::span<const Element> array_in(const std::string& bytes) {
  return {reinterpret_cast<const Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

scheduler::Formulas formulas_of(const KernelLaunch& launch) {
  const kernels::KernelFacts& facts = launch.kernel->facts();
  return {array_in<Term>(facts.terms()), array_in<scheduler::AccessFormula>(facts.accesses())};
}

/// For the whole launch.
scheduler::LaunchValues values_of(const KernelLaunch& launch) {
  const kernels::Geometry& geometry = launch.geometry;
  scheduler::LaunchValues values{.groups = geometry.global_size,
                                 .global_size = geometry.global_size,
                                 .global_offset = geometry.global_offset,
                                 .dimensions = geometry.dimensions};
  if (launch.kernel->facts().observes_groups()) {
    values.group_size = geometry.group_size;
    std::ranges::transform(geometry.global_size, geometry.group_size, values.groups.begin(), std::divides());
  }
  return values;
}

void summarise(std::span<const scheduler::AccessFormula> accesses, Outline& outline) {
  outline.pointers.clear();
  std::size_t index = 0;
  for (const Pattern& pattern : outline.patterns) {
    if (outline.pointers.empty() || outline.pointers.back().offset != pattern.pointer) {
      outline.pointers.push_back({pattern.pointer});
      outline.pointers.back().ranges.must_write = scheduler::overwritten(outline.patterns, pattern.pointer);
    }
    Outline::Pointer& pointer = outline.pointers.back();
    const auto extend = [&](Range& range, bool applies) { range = applies ? range.joined_with(pattern.hull) : range; };
    extend(pointer.ranges.may_read, pattern.reads);
    extend(pointer.ranges.may_write, pattern.writes);
    extend(pointer.determined, accesses[index].determined);
    index += 1 + pattern.twins.size();
  }
}

const std::shared_ptr<Outline>& outline_of(const KernelLaunch& launch, const scheduler::LaunchValues& values) {
  ThreadMemory& memory = thread_memory();
  const scheduler::Formulas formulas = formulas_of(launch);
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint64_t word) { hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15; };
  mix(reinterpret_cast<std::uintptr_t>(launch.kernel.get()));
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    mix(values.groups[dimension] ^ std::rotl(values.first_group[dimension] + values.global_offset[dimension], 32));
  }
  memory.arguments.clear();
  for (const Term& term : formulas.terms) {
    if (term.kind == Term::Kind::argument) {
      mix(memory.arguments.emplace_back(argument(launch, term.first, term.bits / 8)));
    }
  }

  std::shared_ptr<Outline>& outline = memory.recent.at(hash >> (64 - memory_bits));
  const bool same_kernel = outline && outline->kernel == launch.kernel.get() && !outline->life.expired();
  if (same_kernel && outline->values == values && outline->arguments == memory.arguments) {
    return outline;
  }
  if (outline.use_count() != 1) {
    outline = std::make_shared<Outline>();
  }
  outline->kernel = nullptr;
  memory.outliner.outline(formulas, values, launch.arguments, outline->patterns);
  summarise(formulas.accesses, *outline);
  outline->values = values;
  outline->arguments = memory.arguments;
  outline->life = launch.kernel;
  outline->kernel = launch.kernel.get();
  return outline;
}

Outline::Pointer* find_pointer(Outline& outline, const kernels::PointerArgument& pointer) {
  const auto found = std::ranges::lower_bound(outline.pointers, pointer.offset(), {}, &Outline::Pointer::offset);
  return found != outline.pointers.end() && found->offset == pointer.offset() ? &*found : nullptr;
}

}  // namespace

std::uint64_t argument(const KernelLaunch& launch, std::size_t offset, std::size_t bytes) {
  return scheduler::read_argument(launch.arguments, offset, bytes);
}

const Mapping* mapping_at(const KernelLaunch& launch, std::uint64_t address) {
  const auto mapping = std::ranges::lower_bound(launch.mappings, address, {},
                                                [](const Mapping& each) { return each.address + each.bytes; });
  return address != 0 && mapping != launch.mappings.end() && mapping->address <= address ? &*mapping : nullptr;
}

Reach::Reach(const KernelLaunch& launch) : launch_(launch) {
  scheduler::LaunchValues values = values_of(launch);
  values.first_group = launch.box.begin;
  std::ranges::transform(launch.box.end, launch.box.begin, values.groups.begin(), std::minus());
  outline_ = outline_of(launch, values);
}

Reach::Ranges Reach::ranges(const kernels::PointerArgument& pointer, Range allocation) const {
  const kernels::KernelFacts& facts = launch_.kernel->facts();
  const Outline::Pointer* found = find_pointer(*outline_, pointer);
  const std::uint64_t address = argument(launch_, pointer.offset());
  const auto place = [&](Range Ranges::* range, bool is_unproven) {
    return is_unproven ? allocation
                       : scheduler::rebased(found != nullptr ? found->ranges.*range : Range{}, address, allocation);
  };
  return {place(&Ranges::may_read, facts.reads_anywhere() || (found == nullptr && pointer.reads())),
          place(&Ranges::may_write, facts.writes_anywhere() || (found == nullptr && pointer.writes())),
          place(&Ranges::must_write, false)};
}

Range Reach::through(const kernels::PointerArgument& pointer, Range allocation) const {
  const Ranges touched = ranges(pointer, allocation);
  return touched.may_read.joined_with(touched.may_write);
}

std::optional<scheduler::Stray> Reach::stray(const kernels::PointerArgument& pointer, Range allocation) const {
  Outline::Pointer* found = find_pointer(*outline_, pointer);
  const std::uint64_t address = argument(launch_, pointer.offset());
  const Interval allowed{static_cast<std::int64_t>(allocation.begin - address),
                         static_cast<std::int64_t>(allocation.end - address) - 1};
  if (found == nullptr || found->searched == allowed ||
      scheduler::rebased(found->determined, address, allocation).size() == found->determined.size()) {
    return std::nullopt;
  }
  const auto stray = thread_memory().outliner.find_stray(formulas_of(launch_), outline_->values, launch_.arguments,
                                                         pointer.offset(), allowed);
  if (!stray) {
    found->searched = allowed;
  }
  return stray;
}

std::vector<Pattern> patterns(const KernelLaunch& launch) {
  const Outline& outline = *outline_of(launch, values_of(launch));
  std::vector<Pattern> placed;
  placed.reserve(outline.patterns.size());
  for (const Pattern& pattern : outline.patterns) {
    const std::uint64_t address = argument(launch, pattern.pointer);
    if (const Mapping* mapping = mapping_at(launch, address)) {
      placed.push_back(scheduler::rebased(pattern, address, mapping->range()));
    }
  }
  return placed;
}

}  // namespace tandem::daemon
