#include "kernels/cpu/plan.hpp"

#include <fmt/format.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ProfDataUtils.h>

#include <bit>
#include <cmath>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/interior.hpp"
#include "kernels/cpu/per_lane.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/vector_memory.hpp"
#include "kernels/cpu/vectorise.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

// Costs are in simple instructions.
constexpr double assumed_trip_count = 16;
constexpr double gather_cost_per_lane = 3;
constexpr double scatter_cost_per_lane = 4;
/// The slowest lane sets the length of a divergent loop.
constexpr double divergent_loop_waste = 1.5;
/// Another axis must beat the one that is contiguous by convention this clearly.
constexpr double other_axis_handicap = 1.25;

/// About this many independent vector instructions keep a core busy.
constexpr unsigned instructions_in_flight = 7;
constexpr std::size_t max_tile_instructions = 3000;
/// Larger kernels would take seconds to compile with several copies of everything.
constexpr std::size_t max_generous_instructions = 2000;
constexpr std::uint64_t max_tile_slot_bytes = 256 << 10;

/// What a region would cost with its lanes along one axis.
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
  const BasicBlock* hottest = nullptr;
};

bool is_rare(const Flow& flow, const BasicBlock& block) {
  for (const FlowNode* node = &flow.of_block(&block); node != nullptr; node = flow.enclosing(*node)) {
    const BasicBlock* before = node->block->getSinglePredecessor();
    std::uint64_t taken = 0;
    std::uint64_t not_taken = 0;
    if (before != nullptr && extractBranchWeights(*before->getTerminator(), taken, not_taken)) {
      const std::uint64_t here = before->getTerminator()->getSuccessor(0) == node->block ? taken : not_taken;
      if (here * 100 < taken + not_taken) {
        return true;
      }
    }
  }
  return false;
}

double rounds_at_depth(unsigned depth) { return std::pow(assumed_trip_count, std::min(depth, 6U)); }

double frequency(const Flow& flow, const BasicBlock& block) {
  return is_rare(flow, block) ? 0 : rounds_at_depth(flow.loops().getLoopDepth(&block));
}

double scalar_cost(const Instruction& instruction) {
  if (isa<PHINode, GetElementPtrInst, FreezeInst, BitCastInst, AddrSpaceCastInst, SExtInst, ZExtInst, TruncInst>(
          instruction)) {
    return 0.1;
  }
  if (instruction.isAtomic()) {
    return 8;
  }
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  const bool divides = instruction.isIntDivRem() || instruction.getOpcode() == Instruction::FDiv ||
                       (call != nullptr && call->getIntrinsicID() == Intrinsic::sqrt);
  return divides ? 8 : 1;
}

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

class Planner {
 public:
  Planner(Flow& flow, unsigned axis, const PlanningFacts& facts, const Processor& processor)
      : flow_(flow), facts_(facts), processor_(processor), shapes_(flow, {axis}), tile_{.axes = {axis}} {
    if (!can_vectorise(flow, shapes_)) {
      reason_for_scalar_ = "a value that differs between work-items has a type that vectors cannot hold";
    } else if (spins_on_lock(flow)) {
      reason_for_scalar_ = "it may spin on a lock";
    } else if (facts.bytes_per_slot > max_tile_slot_bytes) {
      reason_for_scalar_ = "its private arrays are too large";
    }
    tile_.lanes = choose_lanes();
    estimate();
    if (reason_for_scalar_.empty() && estimate_.vector_cost >= estimate_.scalar_cost) {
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
    if (!lean || in_loop) {
      choose_parts_and_rows();
    }
    if (!lean || !facts_.in_groups) {
      const bool precious = tile_.vectors() > 1 && (tile_.rows > 1 || in_loop);
      tile_.assumptions = choose_assumptions(flow_, tile_.axes, precious ? estimate_.hottest : nullptr);
    }
    return {tile_, fmt::format("{} lanes x {} along dimension {}{}; {} gathers or scatters, {} accesses checked for "
                               "edges, {} steps done lane by lane",
                               tile_.lanes, tile_.parts, tile_.axes.lanes,
                               tile_.rows > 1 ? fmt::format(", {} rows at once", tile_.rows) : "", estimate_.gathers,
                               estimate_.guesses, estimate_.per_lane)};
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

  double vector_cost(const Instruction& instruction, const AccessGroups& groups) {
    const double scalar = scalar_cost(instruction);
    if (!shapes_.of(&instruction).varying() || isa<PHINode>(instruction) ||
        combines_across_lanes(instruction, shapes_)) {
      return scalar;
    }
    if (instruction.isTerminator()) {
      return 4;
    }
    if (is_plain_access(instruction)) {
      ++estimate_.accesses;
      const AccessForm form = access_form(instruction, shapes_, groups, processor_);
      if (form == AccessForm::gather) {
        ++estimate_.gathers;
        return tile_.lanes * (isa<LoadInst>(instruction) ? gather_cost_per_lane : scatter_cost_per_lane);
      }
      estimate_.guesses += shapes_.of(getLoadStorePointerOperand(&instruction)).likely() ? 1 : 0;
      if (form == AccessForm::runs) {
        return 0.75 * tile_.lanes;
      }
      return form == AccessForm::fields ? 4 : 1.5;
    }
    if (!works_lanewise(instruction, shapes_)) {
      ++estimate_.per_lane;
      return tile_.lanes * (scalar + 1);
    }
    if (instruction.isIntDivRem() && instruction.getType()->getIntegerBitWidth() > 32) {
      return tile_.lanes * (scalar + 1);
    }
    return scalar > 1 ? 2 * scalar : scalar;
  }

  void estimate() {
    const AccessGroups groups(flow_, shapes_);
    const std::uint64_t items = extent(tile_.axes.lanes).value_or(tile_.lanes);
    const double items_per_vector = static_cast<double>(items) / static_cast<double>(divideCeil(items, tile_.lanes));
    double highest = -1;
    for (const BasicBlock& block : flow_.function()) {
      double scalar = 0;
      double vector = 0;
      for (const Instruction& instruction : block) {
        // LLVM takes what all work-items share out of the loop over them.
        if (!shapes_.of(&instruction).uniform() || flow_.loops().getLoopFor(&block) != nullptr) {
          scalar += scalar_cost(instruction);
          vector += vector_cost(instruction, groups);
          ++estimate_.instructions;
        }
      }
      vector *=
          frequency(flow_, block) * (shapes_.diverges(flow_.loops().getLoopFor(&block)) ? divergent_loop_waste : 1);
      estimate_.scalar_cost += scalar * frequency(flow_, block);
      estimate_.vector_cost += vector / items_per_vector;
      if (vector > highest) {
        highest = vector;
        estimate_.hottest = &block;
      }
    }
  }

  /// The most varying values that the hottest block holds at once, of those it both makes and uses.
  [[nodiscard]] unsigned most_temporaries() const {
    SmallPtrSet<const Value*, 32> live;
    unsigned most = 0;
    for (const Instruction& instruction : reverse(*estimate_.hottest)) {
      live.erase(&instruction);
      for (const Value* operand : instruction.operand_values()) {
        const auto* source = dyn_cast<Instruction>(operand);
        if (source != nullptr && source->getParent() == estimate_.hottest && shapes_.of(source).varying()) {
          live.insert(source);
        }
      }
      most = std::max(most, live.size());
    }
    return most;
  }

  /// How many of the hottest block's vector instructions can run at once, on average, for one vector of work-items.
  [[nodiscard]] unsigned own_parallelism() const {
    SmallDenseMap<const Value*, unsigned> depths;
    unsigned longest = 1;
    for (const Instruction& instruction : *estimate_.hottest) {
      if (shapes_.of(&instruction).varying()) {
        // fmin and fmax take three instructions in a row.
        const auto* call = dyn_cast<IntrinsicInst>(&instruction);
        const unsigned steps =
            call != nullptr && is_contained({Intrinsic::minnum, Intrinsic::maxnum}, call->getIntrinsicID()) ? 3 : 1;
        unsigned depth = steps;
        for (const Value* operand : instruction.operand_values()) {
          depth = std::max(depth, depths.lookup(operand) + steps);
        }
        longest = std::max(longest, depths[&instruction] = depth);
      }
    }
    return depths.size() / longest;
  }

  /// How many vectors of work-items fit in the registers while the hottest code runs.
  [[nodiscard]] unsigned vectors_that_fit() const {
    const Loop* loop = flow_.loops().getLoopFor(estimate_.hottest);
    unsigned carried = 0;
    for (; loop != nullptr && carried == 0; loop = loop->getParentLoop()) {
      carried = count_if(loop->getHeader()->phis(), [&](const PHINode& phi) { return shapes_.of(&phi).varying(); });
    }
    const std::uint64_t by_registers =
        processor_.vector_registers / std::max({2 * carried, most_temporaries() / 2, 2U});
    const std::uint64_t by_code = max_tile_instructions / std::max<std::size_t>(estimate_.instructions, 1);
    const std::uint64_t by_memory =
        max_tile_slot_bytes / std::max<std::uint64_t>(facts_.bytes_per_slot * tile_.lanes, 1);
    return std::bit_floor(std::max<std::uint64_t>(std::min({by_registers, by_code, by_memory}), 1));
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

  /// The greatest power of two up to `most` that leaves no remainder along a short axis.
  [[nodiscard]] unsigned fitting(unsigned most, unsigned axis, unsigned unit) const {
    const std::optional<std::uint64_t> items = extent(axis);
    while (items && most > 1 && *items % (most * unit) != 0 && *items < 8ULL * most * unit) {
      most /= 2;
    }
    return most;
  }

  void choose_parts_and_rows() {
    const unsigned vectors = vectors_that_fit();
    const Loop* loop = flow_.loops().getLoopFor(estimate_.hottest);
    // Out-of-order execution overlaps short straight code by itself.
    unsigned wanted =
        std::max(estimate_.instructions > 30 || estimate_.guesses > 0 ? 2U : 1U, 64 / processor_.vector_bytes);
    if (loop != nullptr || (estimate_.instructions > 80 && estimate_.accesses * 10 < estimate_.instructions)) {
      wanted = 4;
    }
    if (estimate_.per_lane > 0 || (loop == nullptr && own_parallelism() >= instructions_in_flight &&
                                   most_temporaries() >= instructions_in_flight)) {
      wanted = 1;
    }
    std::optional<unsigned> row_axis = vectors >= 4 ? sharing_axis() : std::nullopt;
    tile_.parts = fitting(std::min(wanted, row_axis ? vectors / 4 : vectors), tile_.axes.lanes, tile_.lanes);
    unsigned rows = std::min(vectors / tile_.parts, 8U);
    if (!row_axis && facts_.extent) {
      // Where a group is too narrow for several vectors, its rows hide the latency.
      rows = std::min(wanted, vectors) / tile_.parts;
      const unsigned next_axis = tile_.axes.lanes == 0 ? 1 : 0;
      if (rows > 1 && wanted == 4 && keeps_loops_uniform(Shapes(flow_, {tile_.axes.lanes, next_axis}))) {
        row_axis = next_axis;
      }
    }
    if (row_axis) {
      tile_.rows = fitting(rows, *row_axis, 1);
      tile_.axes.rows = tile_.rows > 1 ? row_axis : std::nullopt;
    }
  }

  Flow& flow_;
  const PlanningFacts& facts_;
  const Processor& processor_;
  Shapes shapes_;
  Tile tile_;
  Estimate estimate_;
  std::string reason_for_scalar_;
};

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

Plan plan_regions(std::span<Flow* const> regions, const PlanningFacts& facts, const Processor& processor) {
  Plan plan;
  std::vector<Planner> best;
  double least_cost = HUGE_VAL;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const auto uses_axis = [&](Flow* flow) {
      return !parameter(flow->function(), Parameter::id_0 + axis)->use_empty();
    };
    if (axis != 0 && none_of(regions, uses_axis)) {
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
