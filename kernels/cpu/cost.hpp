// What a region would cost in time and in registers. Costs are in simple instructions.
#pragma once

#include "kernels/cpu/shapes.hpp"

namespace tandem::kernels::cpu {

struct Processor;

struct Estimate {
  double scalar_cost = 0;
  /// For one work-item.
  double vector_cost = 0;
  unsigned accesses = 0;
  unsigned gathers = 0;
  unsigned guesses = 0;
  unsigned per_lane = 0;
  std::size_t instructions = 0;
  /// The block where most vector time goes.
  const llvm::BasicBlock* hottest = nullptr;
};

/// For vectors of `lanes` lanes along an axis of `items` work-items.
Estimate estimate_region(Flow& flow, const Shapes& shapes, unsigned lanes, std::uint64_t items,
                         const Processor& processor);

/// How often code inside so many loops is assumed to run.
double rounds_at_depth(unsigned depth);
/// The same for a block, or 0 if it is on a rare path.
double frequency(const Flow& flow, const llvm::BasicBlock& block);

/// What one vector of work-items asks of the core while a block runs.
struct Pressure {
  /// The most registers that hold values which the block both makes and uses.
  unsigned temporaries = 0;
  /// The registers that go round the nearest loop that carries any.
  unsigned carried = 0;
  /// How many instructions can run at once, on average.
  unsigned parallelism = 0;
};

Pressure pressure_in(const llvm::BasicBlock& block, const Flow& flow, const Shapes& shapes, const Processor& processor);

}  // namespace tandem::kernels::cpu
