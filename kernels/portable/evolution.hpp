#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Module.h>

namespace tandem::kernels {

/// How values change from one round of a loop to the next: ScalarEvolution, with all that it rests on.
struct Evolution {
  Evolution(llvm::Function& function, llvm::DominatorTree& dominators, llvm::LoopInfo& loops)
      : known_functions(function.getParent()->getTargetTriple()),
        library(known_functions),
        assumptions(function),
        scalars(function, library, assumptions, dominators, loops) {}

  llvm::TargetLibraryInfoImpl known_functions;
  llvm::TargetLibraryInfo library;
  llvm::AssumptionCache assumptions;
  llvm::ScalarEvolution scalars;
};

}  // namespace tandem::kernels
