#include "daemon/executor/fusion/recipe.hpp"

#include <bit>
#include <cstring>
#include <map>

#include "daemon/devices/reach.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Pattern;
using scheduler::Range;

/// Every device takes this many, with room for what its back end adds.
constexpr std::uint32_t most_argument_bytes = 1536;

std::uint32_t aligned(std::uint32_t offset, std::uint32_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace

bool conflict(const Pattern& first, const Pattern& second) {
  return (first.writes || second.writes) && first.hull.overlaps(second.hull);
}

bool Remainder::is_dead(Range bytes) const {
  for (const AnalysedLaunch& launch : launches) {
    if (std::ranges::any_of(launch.patterns,
                            [&](const Pattern& each) { return each.reads && each.hull.overlaps(bytes); })) {
      return false;
    }
    if (std::ranges::any_of(launch.patterns, [&](const Pattern& each) {
          return each.writes && each.hull.contains(bytes) && covers_once(each);
        })) {
      return true;
    }
  }
  return std::ranges::any_of(temporaries, [&](Range temporary) { return temporary.contains(bytes); });
}

bool add_parts(Recipe& recipe, std::span<const AnalysedLaunch> launches) {
  std::map<std::uint64_t, std::uint32_t> place_of_pointer;
  std::uint32_t end = 0;
  for (const AnalysedLaunch& launch : launches) {
    // A block needs no more alignment than the largest value that it could hold.
    const std::uint32_t bytes = launch.facts().argument_bytes();
    const std::uint32_t start =
        aligned(end, std::clamp<std::uint32_t>(std::bit_floor(bytes), 8, kernels::block_alignment));
    kernels::FusedPart& part = *recipe.request.add_parts();
    part.set_arguments(start);
    for (const kernels::PointerArgument& pointer : launch.facts().pointers()) {
      const std::uint32_t place = start + pointer.offset();
      const auto [first, is_new] = place_of_pointer.try_emplace(argument(launch.call, pointer.offset()), place);
      if (!is_new) {
        kernels::SharedPointer& shared = *part.add_shared_pointers();
        shared.set_offset(place);
        shared.set_source(first->second);
      }
    }
    end = start + bytes;
  }
  if (recipe.request.manner() != kernels::FuseRequest::MANNER_SIDE_BY_SIDE) {
    recipe.request.set_producer_geometry(aligned(end, sizeof(std::uint64_t)));
    end = recipe.request.producer_geometry() + sizeof recipe.producer_geometry;
  }
  recipe.request.set_argument_bytes(end);
  recipe.request.set_dimensions(launches[recipe.host].call.geometry.dimensions);
  return end <= most_argument_bytes;
}

KernelLaunch fused_launch(const Recipe& recipe, std::span<const KernelLaunch* const> parts) {
  KernelLaunch fused = *parts[recipe.host];
  fused.arguments.assign(recipe.request.argument_bytes(), '\0');
  for (int index = 0; index < recipe.request.parts_size(); ++index) {
    parts[index]->arguments.copy(&fused.arguments[recipe.request.parts(index).arguments()],
                                 parts[index]->kernel->facts().argument_bytes());
  }
  if (recipe.request.manner() != kernels::FuseRequest::MANNER_SIDE_BY_SIDE) {
    std::memcpy(&fused.arguments[recipe.request.producer_geometry()], recipe.producer_geometry.data(),
                sizeof recipe.producer_geometry);
  }
  return fused;
}

}  // namespace tandem::daemon
