#include "daemon/executor/balancing/stages.hpp"

#include "daemon/devices/reach.hpp"
#include "daemon/devices/variants.hpp"
#include "scheduler/balancing/division.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Sweep;
using scheduler::TaskStage;

/// Whole vectors and cache lines on every device.
constexpr std::uint64_t work_items_in_a_grain = 256;

/// Slabs of `step` bytes that make up a range.
Sweep sweep_over(scheduler::Range range, std::uint64_t step, bool written) {
  return {.reads = !written,
          .write = written ? scheduler::Write::must : scheduler::Write::never,
          .begin = static_cast<std::int64_t>(range.begin),
          .end = static_cast<std::int64_t>(range.begin + step),
          .step = static_cast<std::int64_t>(step),
          .hull = range};
}

/// Along the slowest dimension whose slabs are independent, or else the slowest that has several.
TaskStage stage_of(Launch& launch, const std::vector<Mapping>& mappings, bool fine) {
  KernelLaunch& call = launch.call;
  call.mappings = mappings;
  const std::vector<scheduler::Pattern> accesses = patterns(call);
  const kernels::KernelFacts& facts = call.kernel->facts();
  const auto along = [&](std::uint32_t dimension) {
    const double items = work_items(call);
    return TaskStage{.slabs = call.box.end[dimension],
                     .grain = dimension == 0 && !facts.observes_groups() && !fine ? work_items_in_a_grain : 1,
                     .work_items = items,
                     .weight = items * launch.kernel->costs.instructions,
                     .communicates = facts.communicates(),
                     .sweeps = scheduler::sweeps(accesses, dimension)};
  };
  const auto has_several = [&](std::uint32_t dimension) { return call.box.end[dimension] > 1; };
  launch.slab_dimension = has_several(2) ? 2 : has_several(1) ? 1 : 0;
  TaskStage stage = along(launch.slab_dimension);
  for (std::uint32_t dimension = launch.slab_dimension; dimension-- > 0 && !obstacle(stage).empty();) {
    if (TaskStage other = along(dimension); obstacle(other).empty()) {
      launch.slab_dimension = dimension;
      stage = std::move(other);
    }
  }
  return stage;
}

}  // namespace

std::string_view why_indivisible(Node& node) {
  if (const auto* kernel = std::get_if<KernelWork>(&node.work); kernel != nullptr && kernel->reaches_anywhere()) {
    return "it follows pointers of unknown origin";
  }
  for (const Launch& launch : node.launches()) {
    const kernels::KernelFacts& facts = launch.call.kernel->facts();
    if (facts.checked() || launch.prints()) {
      return facts.checked() ? "its accesses are checked" : "it prints";
    }
  }
  return {};
}

std::vector<TaskStage> stages_of(Node& node, bool fine) {
  if (const auto* fill = std::get_if<FillWork>(&node.work)) {
    const std::uint64_t step = fill->pattern.size();
    return {{.slabs = fill->range.size() / step,
             .grain = work_items_in_a_grain,
             .sweeps = {sweep_over(fill->range, step, true)}}};
  }
  if (const auto* copy = std::get_if<CopyWork>(&node.work)) {
    return {{.slabs = copy->source.bytes(),
             .grain = work_items_in_a_grain * sizeof(float),
             .sweeps = {sweep_over(copy->source.extent(), 1, false), sweep_over(copy->destination.extent(), 1, true)}}};
  }
  const std::vector<Mapping> mappings = node.host_mappings();
  const Launches launches = node.launches();
  std::vector<TaskStage> stages;
  stages.reserve(launches.size());
  for (Launch& launch : launches) {
    stages.push_back(stage_of(launch, mappings, fine));
  }
  return stages;
}

kernels::Box box_of(const Launch& launch, scheduler::Range slabs) {
  kernels::Box box = launch.call.box;
  box.begin[launch.slab_dimension] = slabs.begin;
  box.end[launch.slab_dimension] = slabs.end;
  return box;
}

}  // namespace tandem::daemon
