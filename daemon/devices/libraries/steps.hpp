// A routine on the CPU, as calls of single-threaded libraries for the job's own workers to share. So it keeps to the
// job's processors, and takes turns with kernels.
#pragma once

#include <functional>
#include <vector>

#include "daemon/devices/libraries/routine.hpp"

namespace tandem::daemon {

struct LibraryStep {
  /// May be empty. If it throws, the routine fails.
  std::function<void()> work;
  /// Earlier steps, by index.
  std::vector<std::size_t> after = {};
};

/// Of those that can start, the first is the most urgent.
using Steps = std::vector<LibraryStep>;

/// False if the kernel's own code should run. It may load a library.
bool has_steps(const Routine& routine);

Steps steps_for(const Routine& routine, std::size_t workers);
Steps steps_for(const ProductCall& call, std::size_t workers);
Steps steps_for(const FactorsCall& call, std::size_t workers);
Steps steps_for(const FourierCall& call, std::size_t workers);

/// Into how many pieces so many operations are worth cutting, up to `most`.
std::size_t worthwhile_pieces(double operations, std::size_t most);

/// Where piece `index` of `pieces` begins. Long ones begin at multiples of what the libraries' inner loops take.
std::uint64_t border(std::uint64_t length, std::size_t index, std::size_t pieces);

}  // namespace tandem::daemon
