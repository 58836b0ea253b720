#include "daemon/devices/reach.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/portable/form.hpp"

namespace tandem::daemon {
namespace {

using kernels::Builtin;
using scheduler::Interval;
using scheduler::Term;

Interval between(std::uint64_t least, std::uint64_t greatest) {
  return {static_cast<std::int64_t>(least), static_cast<std::int64_t>(greatest)};
}

Interval exactly(std::uint64_t value) { return between(value, value); }

Interval builtin_values(const KernelLaunch& launch, Builtin builtin, std::size_t dimension) {
  const kernels::Geometry& geometry = launch.geometry;
  const std::uint64_t group = launch.kernel->facts().observes_groups() ? geometry.group_size.at(dimension) : 1;
  const std::uint64_t begin = launch.box.begin.at(dimension);
  const std::uint64_t end = launch.box.end[dimension];
  const std::uint64_t offset = geometry.global_offset[dimension];
  switch (builtin) {
    case Builtin::global_id:
      return between(offset + (begin * group), offset + (end * group) - 1);
    case Builtin::local_id:
      return between(0, group - 1);
    case Builtin::group_id:
      return between(begin, end - 1);
    case Builtin::global_size:
      return exactly(geometry.global_size[dimension]);
    case Builtin::group_size:
      return exactly(group);
    case Builtin::group_count:
      return exactly(geometry.global_size[dimension] / group);
    case Builtin::global_offset:
      return exactly(offset);
    case Builtin::dimensions:
      return exactly(geometry.dimensions);
    default:
      return {INT64_MIN, INT64_MAX};
  }
}

}  // namespace

std::uint64_t argument(const KernelLaunch& launch, std::size_t offset, std::size_t bytes) {
  std::uint64_t value = 0;
  if (offset + bytes <= launch.arguments.size()) {
    std::memcpy(&value, launch.arguments.data() + offset, std::min(bytes, sizeof value));
  }
  return value;
}

Reach::Reach(const KernelLaunch& launch) : launch_(launch) {
  const std::string& bytes = launch.kernel->facts().terms();
  // Terms are too long to be stored inside a string, so they lie on the heap, which aligns them.
  const std::span terms(reinterpret_cast<const Term*>(bytes.data()), bytes.size() / sizeof(Term));
  values_ = scheduler::evaluate(terms, [&](const Term& term) {
    if (term.kind == Term::Kind::builtin) {
      return builtin_values(launch, static_cast<Builtin>(term.first), term.second);
    }
    const unsigned spare_bits = 64 - term.bits;
    return exactly(static_cast<std::int64_t>(argument(launch, term.first, term.bits / 8) << spare_bits) >> spare_bits);
  });
}

scheduler::Range Reach::through(const kernels::PointerArgument& pointer, scheduler::Range allocation) const {
  const std::string& bytes = launch_.kernel->facts().accesses();
  const std::span formulas(reinterpret_cast<const scheduler::AccessFormula*>(bytes.data()),
                           bytes.size() / sizeof(scheduler::AccessFormula));
  const auto formula = std::ranges::find(formulas, pointer.offset(), &scheduler::AccessFormula::pointer);
  if (formula == formulas.end()) {
    return allocation;
  }
  const Interval offsets = values_.at(formula->offsets);
  const std::uint64_t address = argument(launch_, pointer.offset());
  const auto lowest = static_cast<std::int64_t>(allocation.begin - address);
  const auto highest = static_cast<std::int64_t>(allocation.end - address) - 1;
  const Interval inside{std::max(offsets.least, lowest), std::min(offsets.greatest, highest)};
  return inside.empty() ? scheduler::Range{allocation.begin, allocation.begin}
                        : scheduler::Range{address + inside.least, address + inside.greatest + 1};
}

std::vector<scheduler::Pattern> patterns(const KernelLaunch& launch) {
  std::vector<scheduler::Pattern> found;
  for (const kernels::PointerArgument& pointer : launch.kernel->facts().pointers()) {
    const std::uint64_t address = argument(launch, pointer.offset());
    for (const Mapping& mapping : launch.mappings) {
      if (address - mapping.address <= mapping.bytes && (pointer.reads() || pointer.writes())) {
        found.push_back({.pointer = pointer.offset(),
                         .reads = pointer.reads(),
                         .writes = pointer.writes(),
                         .start = between(mapping.address, mapping.address + mapping.bytes - 1),
                         .hull = {mapping.address, mapping.address + mapping.bytes}});
      }
    }
  }
  return found;
}

}  // namespace tandem::daemon
