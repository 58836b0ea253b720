// What the rules for fusing launches are given, and what they answer.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "daemon/devices/device.hpp"
#include "kernels/fusion/fusion.pb.h"
#include "scheduler/pattern.hpp"

namespace tandem::daemon {

struct AnalysedLaunch {
  KernelLaunch call;
  std::vector<scheduler::Pattern> patterns;

  [[nodiscard]] const kernels::KernelFacts& facts() const { return call.kernel->facts(); }
};

/// The launches of a chain from some point on.
struct Remainder {
  std::span<const AnalysedLaunch> launches;
  std::span<const scheduler::Range> temporaries;

  [[nodiscard]] Remainder after(std::size_t count) const { return {launches.subspan(count), temporaries}; }
  /// Whether nobody will see what these bytes hold now.
  [[nodiscard]] bool is_dead(scheduler::Range bytes) const;
};

/// How the first launches of a remainder, one for each of the request's parts, become one.
struct Recipe {
  /// Without bitcode or name. Launches whose requests and kernels are equal share the fused kernel.
  kernels::FuseRequest request;
  /// The launch whose geometry, box and local memory the fused one has.
  std::size_t host = 0;
  /// See FuseRequest.producer_geometry.
  std::array<std::uint64_t, 5> producer_geometry{};
};

/// Gives the recipe a part for each launch, and lays out their arguments. False if those would be too long.
bool add_parts(Recipe& recipe, std::span<const AnalysedLaunch> launches);

/// The fused launch, but for its kernel.
KernelLaunch fused_launch(const Recipe& recipe, std::span<const KernelLaunch* const> parts);

/// Whether they may touch one byte, which one of them writes.
bool conflict(const scheduler::Pattern& first, const scheduler::Pattern& second);

}  // namespace tandem::daemon
