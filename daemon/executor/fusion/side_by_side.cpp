#include "daemon/devices/variants.hpp"
#include "daemon/executor/fusion/rules.hpp"
#include "daemon/executor/fusion/slots.hpp"

namespace tandem::daemon {
namespace {

using kernels::Geometry;

constexpr std::size_t most_parts = 16;
/// Beyond these a kernel is no longer held up by memory, or has more streams than a prefetcher follows.
constexpr std::uint64_t most_instructions = 2000;
constexpr std::size_t most_accesses = 96;

bool is_same_launch(const Geometry& first, const Geometry& second) {
  return first.dimensions == second.dimensions && first.global_size == second.global_size &&
         first.global_offset == second.global_offset;
}

bool runs_through(const KernelLaunch& line, const KernelLaunch& host) {
  const kernels::Extent& sizes = host.geometry.global_size;
  return line.geometry.dimensions == 1 && line.geometry.global_offset == kernels::Extent{} &&
         host.geometry.global_offset == kernels::Extent{} &&
         line.geometry.global_size[0] == sizes[0] * sizes[1] * sizes[2];
}

/// The launch with the most dimensions, if all have its work-items.
std::optional<std::size_t> find_host(std::span<const AnalysedLaunch> launches) {
  const auto host =
      std::ranges::max_element(launches, {}, [](const auto& each) { return each.call.geometry.dimensions; });
  const bool fit = std::ranges::all_of(launches, [&](const AnalysedLaunch& each) {
    return is_same_launch(each.call.geometry, host->call.geometry) || runs_through(each.call, host->call);
  });
  return fit ? std::optional<std::size_t>(host - launches.begin()) : std::nullopt;
}

bool are_modest(std::span<const AnalysedLaunch> launches, FusionStyle style) {
  std::uint64_t instructions = 0;
  std::size_t accesses = 0;
  std::size_t with_loops = 0;
  for (const AnalysedLaunch& launch : launches) {
    with_loops += launch.facts().has_loops() || launch.facts().communicates() ? 1 : 0;
    instructions += launch.facts().has_loops() ? 0 : launch.facts().instructions();
    accesses += launch.patterns.size();
  }
  return instructions <= most_instructions && accesses <= most_accesses &&
         with_loops <= (style == FusionStyle::streaming ? 1 : 0) &&
         std::ranges::none_of(launches, [](const AnalysedLaunch& each) { return each.facts().observes_groups(); });
}

std::vector<Touch> touches_of(std::span<const AnalysedLaunch> launches, const Geometry& host) {
  std::vector<Touch> touches;
  for (std::size_t part = 0; part < launches.size(); ++part) {
    const Geometry& own = launches[part].call.geometry;
    for (const scheduler::Pattern& pattern : launches[part].patterns) {
      const Place place(pattern, own);
      touches.push_back({part, &pattern, is_same_launch(own, host) ? place : place.folded(host.global_size)});
    }
  }
  return touches;
}

bool last_part_keeps_to_itself(std::span<const Touch> touches, std::size_t last_part) {
  const auto own = std::ranges::lower_bound(touches, last_part, {}, &Touch::part);
  return std::all_of(own, touches.end(), [&](const Touch& later) {
    return std::all_of(touches.begin(), own, [&](const Touch& earlier) {
      return !conflict(*earlier.pattern, *later.pattern) || earlier.place.has_owner_with(later.place);
    });
  });
}

}  // namespace

std::optional<Recipe> fuse_side_by_side(const Remainder& remainder, FusionStyle style) {
  std::size_t count = 1;
  for (; count < std::min(remainder.launches.size(), most_parts); ++count) {
    const auto launches = remainder.launches.first(count + 1);
    const std::optional<std::size_t> host = find_host(launches);
    if (!host || !are_modest(launches, style) ||
        !last_part_keeps_to_itself(touches_of(launches, launches[*host].call.geometry), count)) {
      break;
    }
  }
  for (; count > 1; --count) {
    const auto launches = remainder.launches.first(count);
    Recipe recipe{.request = {}, .host = find_host(launches).value_or(0)};
    if (!add_parts(recipe, launches)) {
      continue;
    }
    const Geometry& host = launches[recipe.host].call.geometry;
    for (std::size_t part = 0; part < count; ++part) {
      const bool is_folded = !is_same_launch(launches[part].call.geometry, host);
      recipe.request.mutable_parts(static_cast<int>(part))->set_own_dimensions(is_folded ? 1 : 0);
    }
    assign_slots(recipe, touches_of(launches, host), remainder);
    return recipe;
  }
  return std::nullopt;
}

}  // namespace tandem::daemon
