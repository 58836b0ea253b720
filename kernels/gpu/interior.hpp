#pragma once

#include <array>

#include "kernels/gpu/layout.hpp"

namespace llvm {
class Argument;
}

namespace tandem::kernels {

/// Finds the guards, clamps and wrap-arounds that matter only near the edges of `box`, and removes them from the
/// function whose 32-bit parameters `ids` are. Returns the part of the box for which the function is still right.
Units confine_to_interior(const std::array<llvm::Argument*, 3>& ids, const Units& box);

}  // namespace tandem::kernels
