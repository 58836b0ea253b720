// Code that treats all the fields of a struct or short vector alike, as in `a[i] = b[i] * 2 + c[i]` on float4, or a
// copy.
//
// It does not matter then which lane an element is in. So the wide vectors of such accesses are only cut into pieces
// and joined again, with no transposition.
#pragma once

#include "kernels/cpu/access_groups.hpp"

namespace tandem::kernels::cpu {

/// The groups that can skip their shuffles, provided that all of them do and that the tile is not masked.
llvm::DenseSet<const AccessGroup*> find_elementwise(const std::deque<AccessGroup>& list, const AccessGroups& groups,
                                                    const Shapes& shapes);

}  // namespace tandem::kernels::cpu
