#include "kernels/gpu/proposals.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "kernels/gpu/jam.hpp"
#include "kernels/gpu/unrolling.hpp"
#include "kernels/portable/evolution.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {

std::vector<Layout> propose_layouts(const llvm::Module& /*module*/, bool observes_groups,
                                    const Specialisation& promises, unsigned compute_units) {
  if (compute_units == 0 || promises.global_size().empty() || !promises.small_ids() || observes_groups) {
    return {};
  }
  if (promises.global_size(1) == 1) {
    return {{.tile = {4, 1, 1}, .block = {256, 1, 1}, .unroll = 8},
            {.block = {64, 1, 1}, .unroll = 32, .load_ahead = 1}};
  }
  return {{.tile = {4, 4, 1}, .block = {32, 4, 1}, .unroll = 8}, {.tile = {4, 1, 1}, .block = {32, 8, 1}, .unroll = 8}};
}

}  // namespace tandem::kernels
