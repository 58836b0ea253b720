// The ways in which the first launches of a chain's remainder can become one kernel.
#pragma once

#include "daemon/executor/fusion/recipe.hpp"

namespace tandem::daemon {

/// A processor keeps stencils' and long kernels' data in its caches by tiling, and vectorises them best on their own. A
/// GPU gains more from any pass over memory that it can skip.
enum class FusionStyle : std::uint8_t { cached, streaming };

/// As many launches as have the same work-items, each of which needs only what it wrote itself.
std::optional<Recipe> fuse_side_by_side(const Remainder& remainder, FusionStyle style);

/// A launch that computes one element for each work-item, inside the next launch, where that loads the elements: once
/// each, as a reduction does, or as often as a stencil does if they are needed for nothing else.
std::optional<Recipe> fuse_into_consumer(const Remainder& remainder, FusionStyle style);

}  // namespace tandem::daemon
