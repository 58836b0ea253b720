// A node's launches, copy or fill as rows of slabs, and back.
#pragma once

#include <string_view>
#include <vector>

#include "daemon/executor/node.hpp"
#include "scheduler/balancing/task.hpp"

namespace tandem::daemon {

/// Why a kernel node or chain must run in one piece, for the kernel's author. Empty if it need not.
std::string_view why_indivisible(Node& node);

/// For a contiguous copy, a fill, or launches that are divisible. Chooses each launch's `slab_dimension`. If `fine`,
/// cuts may fall anywhere, and not only where vectors run best.
std::vector<scheduler::TaskStage> stages_of(Node& node, bool fine);

/// The box that some slabs of a launch make up.
kernels::Box box_of(const Launch& launch, scheduler::Range slabs);

}  // namespace tandem::daemon
