#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Module.h>

#include "kernels/cpu/flow.hpp"

namespace tandem::kernels::cpu {

/// How values change from one round of a loop to the next: ScalarEvolution, with all that it rests on.
struct Evolution {
  explicit Evolution(Flow& flow)
      : known_functions(flow.function().getParent()->getTargetTriple()),
        library(known_functions),
        assumptions(flow.function()),
        scalars(flow.function(), library, assumptions, flow.dominators(), flow.loops()) {}

  llvm::TargetLibraryInfoImpl known_functions;
  llvm::TargetLibraryInfo library;
  llvm::AssumptionCache assumptions;
  llvm::ScalarEvolution scalars;
};

}  // namespace tandem::kernels::cpu
