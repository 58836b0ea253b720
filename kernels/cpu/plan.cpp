#include "kernels/cpu/plan.hpp"

#include <fmt/format.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>

#include <bit>
#include <cmath>

#include "kernels/cpu/access_groups.hpp"
#include "kernels/cpu/body.hpp"
#include "kernels/cpu/cost.hpp"
#include "kernels/cpu/interior.hpp"
#include "kernels/cpu/per_lane.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/vectorise.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

/// Another axis must beat the one that is contiguous by convention this clearly.
constexpr double other_axis_handicap = 1.25;

/// About this many independent vector instructions keep a core busy.
constexpr unsigned instructions_in_flight = 7;
constexpr std::size_t max_tile_instructions = 3000;
/// Larger kernels would take seconds to compile with several copies of everything.
constexpr std::size_t max_generous_instructions = 2000;
constexpr std::uint64_t max_tile_slot_bytes = 256 << 10;

/// A loop that retries swapping in or comparing with a fixed value. Its first lane would hold the lock, and wait for
/// the others to get it too.
bool spins_on_lock(const Flow& flow) {
  return any_of(instructions(flow.function()), [&](const Instruction& instruction) {
    const auto* swap = dyn_cast<AtomicRMWInst>(&instruction);
    const bool swaps =
        isa<AtomicCmpXchgInst>(instruction) ||
        (swap != nullptr && is_contained({AtomicRMWInst::Xchg, AtomicRMWInst::Or}, swap->getOperation()));
    return swaps && !instruction.use_empty() && isa<Constant>(instruction.getOperand(1)) &&
           flow.loops().getLoopFor(instruction.getParent()) != nullptr;
  });
}

/// How many vectors of work-items fit in the registers while the hottest code runs.
unsigned vectors_that_fit(const Pressure& pressure, const Estimate& estimate, std::uint64_t slot_bytes_per_vector,
                          const Processor& processor) {
  const std::uint64_t by_registers =
      processor.vector_registers / std::max({2 * pressure.carried, pressure.temporaries / 2, 2U});
  const std::uint64_t by_code = max_tile_instructions / std::max<std::size_t>(estimate.instructions, 1);
  const std::uint64_t by_memory = max_tile_slot_bytes / std::max<std::uint64_t>(slot_bytes_per_vector, 1);
  return std::bit_floor(std::max<std::uint64_t>(std::min({by_registers, by_code, by_memory}), 1));
}

/// Whether out-of-order execution cannot overlap one work-item's hottest code with the next one's.
bool runs_long(const Flow& flow, const Estimate& estimate) {
  return flow.loops().getLoopFor(estimate.hottest) != nullptr ||
         (estimate.instructions > 80 && estimate.accesses * 10 < estimate.instructions);
}

/// The greatest power of two up to `most` that leaves no remainder along a short axis.
unsigned fitting(unsigned most, const KnownExtent& extent, unsigned axis, unsigned unit) {
  while (extent && most > 1 && (*extent)[axis] % (most * unit) != 0 && (*extent)[axis] < 8ULL * most * unit) {
    most /= 2;
  }
  return most;
}

class Planner {
 public:
  Planner(Flow& flow, unsigned axis, const PlanningFacts& facts, const Processor& processor)
      : flow_(flow),
        facts_(facts),
        processor_(processor),
        sub_group_(counts_on_waves(flow.function()) ? facts.sub_group : std::nullopt),
        tile_{.axes = sub_group_ ? sub_group_->axes() : Axes{axis}},
        shapes_(flow, tile_.axes) {
    if (!can_vectorise(flow, shapes_)) {
      reason_for_scalar_ = "a value that differs between work-items has a type that vectors cannot hold";
    } else if (spins_on_lock(flow)) {
      reason_for_scalar_ = "it may spin on a lock";
    } else if (facts.bytes_per_slot > max_tile_slot_bytes) {
      reason_for_scalar_ = "its private arrays are too large";
    }
    tile_.lanes = choose_lanes();
    if (sub_group_) {
      tile_.lanes = std::min(tile_.lanes, sub_group_->width);
      tile_.parts = sub_group_->width / tile_.lanes;
      tile_.rows = sub_group_->rows;
    }
    estimate_ = estimate_region(flow, shapes_, tile_.lanes, extent(axis).value_or(tile_.lanes), processor);
    if (reason_for_scalar_.empty() && !sub_group_ && estimate_.vector_cost >= estimate_.scalar_cost) {
      reason_for_scalar_ =
          fmt::format("vectors would be no faster, with {} gathers or scatters and {} steps done lane by lane",
                      estimate_.gathers, estimate_.per_lane);
    }
  }

  [[nodiscard]] double cost() const {
    return reason_for_scalar_.empty() ? estimate_.vector_cost : estimate_.scalar_cost;
  }

  /// With `lean`, code size comes first, except in loops.
  RegionPlan finish(bool lean) {
    if (!reason_for_scalar_.empty()) {
      return {{.axes = tile_.axes}, "scalar: " + reason_for_scalar_};
    }
    const bool in_loop = flow_.loops().getLoopFor(estimate_.hottest) != nullptr;
    if (!sub_group_ && (!lean || in_loop)) {
      choose_parts_and_rows();
    }
    // A tile that failed its assumptions would run a vector at a time, which a sub-group cannot.
    if (!sub_group_ && (!lean || !facts_.in_groups)) {
      const bool precious = tile_.vectors() > 1 && (tile_.rows > 1 || in_loop);
      tile_.assumptions = choose_assumptions(flow_, tile_.axes, precious ? estimate_.hottest : nullptr);
    }
    return {tile_, fmt::format("{} lanes x {} along dimension {}{}{}; {} gathers or scatters, {} accesses checked for "
                               "edges, {} steps done lane by lane",
                               tile_.lanes, tile_.parts, tile_.axes.lanes,
                               tile_.rows > 1 ? fmt::format(", {} rows at once", tile_.rows) : "",
                               sub_group_ ? ", as one sub-group" : "", estimate_.gathers, estimate_.guesses,
                               estimate_.per_lane)};
  }

 private:
  [[nodiscard]] std::optional<std::uint64_t> extent(unsigned axis) const {
    return facts_.extent ? std::optional((*facts_.extent)[axis]) : std::nullopt;
  }

  /// A register's worth of the elements that the region mostly works on. Integer code that keeps to bytes and shorts in
  /// memory counts as 16 bits wide, since LLVM narrows most of it.
  [[nodiscard]] unsigned choose_lanes() const {
    bool small_integers = true;
    double wide = 0;
    double narrow = 0;
    for (const BasicBlock& block : flow_.function()) {
      for (const Instruction& instruction : block) {
        if (shapes_.of(&instruction).varying()) {
          small_integers &=
              !instruction.getType()->isFloatingPointTy() && !runs_per_work_item(instruction) &&
              flow_.loops().empty() &&
              (!is_plain_access(instruction) ||
               (access_bytes(instruction) <= 2 && !shapes_.of(getLoadStorePointerOperand(&instruction)).varying()));
        }
        if (shapes_.of(&instruction).varying() && isa<BinaryOperator, LoadInst, CallInst>(instruction)) {
          (instruction.getType()->getScalarSizeInBits() == 64 ? wide : narrow) += frequency(flow_, block);
        }
      }
    }
    const unsigned narrow_bytes = small_integers && narrow > 0 ? 2 : 4;
    const unsigned lanes = processor_.vector_bytes / (wide > narrow ? 8 : narrow_bytes);
    return std::min<std::uint64_t>(lanes,
                                   std::max<std::uint64_t>(std::bit_ceil(extent(tile_.axes.lanes).value_or(lanes)), 2));
  }

  [[nodiscard]] bool keeps_loops_uniform(const Shapes& with_rows) const {
    return can_vectorise(flow_, with_rows) && all_of(flow_.loops().getLoopsInPreorder(), [&](const Loop* loop) {
             return with_rows.diverges(loop) == shapes_.diverges(loop);
           });
  }

  /// An axis along which work-items share the vectors that the hottest block loads, as in a matrix product.
  [[nodiscard]] std::optional<unsigned> sharing_axis() const {
    for (unsigned axis = 0; axis < 3; ++axis) {
      if (axis == tile_.axes.lanes || parameter(flow_.function(), Parameter::id_0 + axis)->use_empty()) {
        continue;
      }
      const Shapes with_rows(flow_, {tile_.axes.lanes, axis});
      unsigned shared = 0;
      unsigned own = 0;
      for (const Instruction& instruction : *estimate_.hottest) {
        if (isa<LoadInst>(instruction) && shapes_.of(&instruction).varying()) {
          ++(with_rows.of(&instruction).by_row ? own : shared);
        }
      }
      const Loop* loop = flow_.loops().getLoopFor(estimate_.hottest);
      if (shared > own && (loop != nullptr || shared >= 4) && keeps_loops_uniform(with_rows)) {
        return axis;
      }
    }
    return std::nullopt;
  }

  /// Whether the hottest loop is one chain of arithmetic on reals, which waits for nothing but its own results.
  [[nodiscard]] bool is_one_chain(const Pressure& pressure) const {
    const Loop* loop = flow_.loops().getLoopFor(estimate_.hottest);
    return loop != nullptr && !shapes_.diverges(loop) && pressure.parallelism <= 1 &&
           all_of(*estimate_.hottest, [&](const Instruction& instruction) {
             return !shapes_.of(&instruction).varying() ||
                    (instruction.getType()->isFloatingPointTy() && !instruction.mayReadOrWriteMemory());
           });
  }

  void choose_parts_and_rows() {
    const Pressure pressure = pressure_in(*estimate_.hottest, flow_, shapes_, processor_);
    const unsigned vectors = vectors_that_fit(pressure, estimate_, facts_.bytes_per_slot * tile_.lanes, processor_);
    const Loop* loop = flow_.loops().getLoopFor(estimate_.hottest);
    // Out-of-order execution overlaps short straight code by itself.
    unsigned wanted =
        std::max(estimate_.instructions > 30 || estimate_.guesses > 0 ? 2U : 1U, 64 / processor_.vector_bytes);
    if (runs_long(flow_, estimate_)) {
      wanted = is_one_chain(pressure) ? 8 : 4;
    }
    if (estimate_.per_lane > 0 || (loop == nullptr && pressure.parallelism >= instructions_in_flight &&
                                   pressure.temporaries >= instructions_in_flight)) {
      wanted = 1;
    }
    const auto hands_out_numbers = [&](const Instruction& each) {
      return combines_across_lanes(each, shapes_) && !each.use_empty();
    };
    // Threads fight over such a counter, so each visit to it should serve many work-items.
    if (any_of(instructions(flow_.function()), hands_out_numbers)) {
      wanted = 8;
    }
    std::optional<unsigned> row_axis = vectors >= 4 ? sharing_axis() : std::nullopt;
    tile_.parts =
        fitting(std::min(wanted, row_axis ? vectors / 4 : vectors), facts_.extent, tile_.axes.lanes, tile_.lanes);
    unsigned rows = std::min(vectors / tile_.parts, 8U);
    if (!row_axis && facts_.extent) {
      // Where a group is too narrow for several vectors, its rows hide the latency.
      rows = std::min(wanted, vectors) / tile_.parts;
      const unsigned next_axis = tile_.axes.lanes == 0 ? 1 : 0;
      if (rows > 1 && wanted >= 4 && keeps_loops_uniform(Shapes(flow_, {tile_.axes.lanes, next_axis}))) {
        row_axis = next_axis;
      }
    }
    if (row_axis) {
      tile_.rows = fitting(rows, facts_.extent, *row_axis, 1);
      tile_.axes.rows = tile_.rows > 1 ? row_axis : std::nullopt;
    }
  }

  Flow& flow_;
  const PlanningFacts& facts_;
  const Processor& processor_;
  std::optional<SubGroupBox> sub_group_;
  Tile tile_;
  Shapes shapes_;
  Estimate estimate_;
  std::string reason_for_scalar_;
};

/// Interleaves whole work-items, if they all take the same path and one alone would wait for its own results.
RegionPlan plan_own_vectors(Flow& flow, const PlanningFacts& facts, const Processor& processor) {
  const std::string reason = "scalar: its own vectors fill the registers";
  const Axes axes = Tile{}.as_rows().axes;
  const Estimate estimate = estimate_region(flow, Shapes(flow, axes), 1, 1, processor);
  Tile tile{.assumptions = choose_assumptions(flow, axes, estimate.hottest)};
  const Shapes shapes(flow, axes, tile.assumptions);
  const bool in_step = all_of(instructions(flow.function()), [&](const Instruction& instruction) {
    return instruction.isTerminator() ? shapes.of(&instruction).uniform() : !shapes.of(&instruction).varying();
  });
  const Pressure pressure = pressure_in(*estimate.hottest, flow, shapes, processor);
  const unsigned wanted = std::bit_ceil(divideCeil(instructions_in_flight, std::max(pressure.parallelism, 1U)));
  tile.parts = fitting(std::min(wanted, vectors_that_fit(pressure, estimate, facts.bytes_per_slot, processor)),
                       facts.extent, 0, 1);
  if (!in_step || !runs_long(flow, estimate) || tile.parts == 1) {
    return {{}, reason};
  }
  return {tile, fmt::format("{}; {} work-items at once", reason, tile.parts)};
}

}  // namespace

std::string summarise(const Plan& plan) {
  MapVector<StringRef, std::vector<std::size_t>> regions_by_report;
  for (auto [index, region] : enumerate(plan.regions)) {
    regions_by_report[region.report].push_back(index);
  }
  std::string text;
  for (const auto& [report, regions] : regions_by_report) {
    text += (plan.regions.size() > 1 ? fmt::format("region {}: ", fmt::join(regions, ", ")) : "") + report.str() + "\n";
  }
  return text;
}

bool is_vectorised_by_hand(Function& kernel, const Processor& processor) {
  DominatorTree dominators(kernel);
  const LoopInfo loops(dominators);
  double full = 0;
  double other = 0;
  for (const BasicBlock& block : kernel) {
    for (const Instruction& instruction : block) {
      const Type* type = instruction.getType();
      if (isa<BinaryOperator, CallInst, LoadInst>(instruction) && (type->isVectorTy() || type->isFloatingPointTy())) {
        const bool is_full = type->getPrimitiveSizeInBits() >= std::max(processor.vector_bytes, 32U) * 8;
        (is_full ? full : other) += rounds_at_depth(loops.getLoopDepth(&block));
      }
    }
  }
  return full > other;
}

Plan plan_hand_vectorised(std::span<Flow* const> regions, const PlanningFacts& facts, const Processor& processor) {
  Plan plan;
  for (Flow* flow : regions) {
    plan.regions.push_back(plan_own_vectors(*flow, facts, processor));
  }
  return plan;
}

Plan plan_regions(std::span<Flow* const> regions, const PlanningFacts& facts, const Processor& processor) {
  Plan plan;
  std::vector<Planner> best;
  double least_cost = HUGE_VAL;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const auto uses_axis = [&](Flow* flow) {
      return !parameter(flow->function(), Parameter::id_0 + axis)->use_empty();
    };
    if (axis != 0 && (facts.sub_group || none_of(regions, uses_axis))) {
      continue;
    }
    std::vector<Planner> planners;
    double cost = 0;
    for (Flow* flow : regions) {
      cost += planners.emplace_back(*flow, axis, facts, processor).cost() * (axis == 0 ? 1 : other_axis_handicap);
    }
    if (cost < least_cost) {
      least_cost = cost;
      best = std::move(planners);
      plan.lane_axis = axis;
    }
  }
  std::size_t instructions = 0;
  for (const Flow* flow : regions) {
    instructions += flow->function().getInstructionCount();
  }
  for (Planner& planner : best) {
    plan.regions.push_back(planner.finish(instructions > max_generous_instructions));
  }
  return plan;
}

}  // namespace tandem::kernels::cpu
