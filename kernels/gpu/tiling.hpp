// A kernel rebuilt for one box and one Layout, from portable form to portable form.
//
// The box falls into an interior and a frame. The interior is cut into tiles, each of which one thread runs jammed
// (jam.hpp) and without the checks that only edges need (interior.hpp). The frame, which also takes what does not fill
// a tile, runs the kernel as it was, one unit at a time, in the first blocks of the same grid. So no wave runs both.
#pragma once

#include <cstdint>

#include "kernels/gpu/layout.hpp"

namespace llvm {
class Module;
}

namespace tandem::kernels {

class Specialisation;
class TunedLaunch;

/// One row of groups, with no global offset and no local bytes of the launch's.
struct TiledLaunch {
  std::uint32_t groups;
  Triple group_size;
};

/// Throws if it is malformed.
Layout layout_of(const TunedLaunch& launch);

/// Specialises the module's kernel, and replaces it with one that does the work of `launch` when it is run as the
/// result says. Throws UnsuitableLayout.
TiledLaunch tile_kernel(llvm::Module& module, const Specialisation& promises, const TunedLaunch& launch);

}  // namespace tandem::kernels
