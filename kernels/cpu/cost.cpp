#include "kernels/cpu/cost.hpp"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ProfDataUtils.h>

#include <cmath>

#include "kernels/cpu/division.hpp"
#include "kernels/cpu/min_max.hpp"
#include "kernels/cpu/per_lane.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/vector_memory.hpp"
#include "kernels/portable/sub_groups.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr double assumed_trip_count = 16;
constexpr double gather_cost_per_lane = 3;
constexpr double scatter_cost_per_lane = 4;
constexpr double table_cost = 12;
/// Scalar code can do little else while it waits for a load that leads to its own next address.
constexpr double chased_load_cost = 8;
/// The slowest lane sets the length of a divergent loop.
constexpr double divergent_loop_waste = 1.5;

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

/// The loads of a loop that feed their own addresses in its next round, as in a search.
SmallPtrSet<const Value*, 8> chased_loads(const Loop& loop) {
  const auto reach = [&](const PHINode& phi, auto neighbours) {
    SmallSetVector<const Value*, 16> found;
    found.insert(&phi);
    for (std::size_t index = 0; index < found.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
      for (const Value* next : neighbours(cast<Instruction>(found[index]))) {
        if (isa<Instruction>(next) && loop.contains(cast<Instruction>(next))) {
          found.insert(next);
        }
      }
    }
    return found;
  };
  SmallPtrSet<const Value*, 8> loads;
  for (const PHINode& phi : loop.getHeader()->phis()) {
    if (phi.getType()->isIntOrPtrTy()) {
      const auto sources = reach(phi, [](const Instruction* step) { return step->operand_values(); });
      for (const Value* result : reach(phi, [](const Instruction* step) { return step->users(); })) {
        if (isa<LoadInst>(result) && sources.contains(result)) {
          loads.insert(result);
        }
      }
    }
  }
  return loads;
}

/// Also counts the instruction in `estimate`.
double vector_cost(const Instruction& instruction, const Shapes& shapes, const AccessGroups& groups, unsigned lanes,
                   const Processor& processor, Estimate& estimate) {
  const double scalar = scalar_cost(instruction);
  if (!shapes.of(&instruction).varying() || isa<PHINode>(instruction) || combines_across_lanes(instruction, shapes)) {
    return scalar;
  }
  if (instruction.isTerminator() || as_sub_group_call(instruction)) {
    return 4;
  }
  if (is_plain_access(instruction)) {
    ++estimate.accesses;
    const AccessForm form = access_form(instruction, shapes, groups, lanes, processor);
    if (form == AccessForm::gather) {
      ++estimate.gathers;
      return lanes * (isa<LoadInst>(instruction) ? gather_cost_per_lane : scatter_cost_per_lane);
    }
    estimate.guesses += shapes.of(getLoadStorePointerOperand(&instruction)).likely() ? 1 : 0;
    if (form == AccessForm::runs) {
      return 0.75 * lanes;
    }
    if (form == AccessForm::table) {
      return table_cost;
    }
    return form == AccessForm::fields && !groups.is_elementwise(&instruction) ? 4 : 1.5;
  }
  if (!works_lanewise(instruction, shapes)) {
    ++estimate.per_lane;
    return lanes * (scalar + 1);
  }
  if (divides_lane_by_lane(instruction)) {
    return lanes * (scalar + 1);
  }
  return scalar > 1 ? 2 * scalar : scalar;
}

/// How many vector registers a value takes: none if scalar code can hold it.
unsigned registers_for(const Value& value, const Shapes& shapes, const Processor& processor) {
  const Shape shape = shapes.of(&value);
  if (shape.by_row && (value.getType()->isVectorTy() || value.getType()->isFloatingPointTy())) {
    return divideCeil(value.getType()->getPrimitiveSizeInBits(), processor.vector_bytes * 8);
  }
  return shape.varying() ? 1 : 0;
}

using RegisterCounter = function_ref<unsigned(const Value&)>;

unsigned most_temporaries(const BasicBlock& block, RegisterCounter registers) {
  SmallPtrSet<const Value*, 32> live;
  unsigned held = 0;
  unsigned most = 0;
  for (const Instruction& instruction : reverse(block)) {
    held -= live.erase(&instruction) ? registers(instruction) : 0;
    for (const Value* operand : instruction.operand_values()) {
      const auto* source = dyn_cast<Instruction>(operand);
      if (source != nullptr && source->getParent() == &block && live.insert(source).second) {
        held += registers(*source);
      }
    }
    most = std::max(most, held);
  }
  return most;
}

unsigned parallelism(const BasicBlock& block, RegisterCounter registers, const Processor& processor) {
  SmallDenseMap<const Value*, unsigned> depths;
  unsigned work = 0;
  unsigned longest = 1;
  for (const Instruction& instruction : block) {
    if (registers(instruction) > 0) {
      // Before AVX-512, fmin and fmax take three instructions in a row.
      const unsigned steps = is_min_or_max(&instruction) && !processor.has_avx512 ? 3 : 1;
      unsigned depth = steps;
      for (const Value* operand : instruction.operand_values()) {
        depth = std::max(depth, depths.lookup(operand) + steps);
      }
      longest = std::max(longest, depths[&instruction] = depth);
      work += registers(instruction);
    }
  }
  return work / longest;
}

}  // namespace

double rounds_at_depth(unsigned depth) { return std::pow(assumed_trip_count, std::min(depth, 6U)); }

double frequency(const Flow& flow, const BasicBlock& block) {
  return is_rare(flow, block) ? 0 : rounds_at_depth(flow.loops().getLoopDepth(&block));
}

Estimate estimate_region(Flow& flow, const Shapes& shapes, unsigned lanes, std::uint64_t items,
                         const Processor& processor) {
  const AccessGroups groups(flow, shapes);
  const double items_per_vector = static_cast<double>(items) / static_cast<double>(divideCeil(items, lanes));
  SmallPtrSet<const Value*, 8> chased;
  for (const Loop* loop : flow.loops().getLoopsInPreorder()) {
    if (loop->isInnermost()) {
      chased.insert_range(chased_loads(*loop));
    }
  }
  Estimate estimate;
  double highest = -1;
  for (const BasicBlock& block : flow.function()) {
    double scalar = 0;
    double vector = 0;
    for (const Instruction& instruction : block) {
      // LLVM takes what all work-items share out of the loop over them.
      if (!shapes.of(&instruction).uniform() || flow.loops().getLoopFor(&block) != nullptr) {
        scalar += chased.contains(&instruction) ? chased_load_cost : scalar_cost(instruction);
        vector += vector_cost(instruction, shapes, groups, lanes, processor, estimate);
        ++estimate.instructions;
      }
    }
    vector *= frequency(flow, block) * (shapes.diverges(flow.loops().getLoopFor(&block)) ? divergent_loop_waste : 1);
    estimate.scalar_cost += scalar * frequency(flow, block);
    estimate.vector_cost += vector / items_per_vector;
    if (vector > highest) {
      highest = vector;
      estimate.hottest = &block;
    }
  }
  return estimate;
}

Pressure pressure_in(const BasicBlock& block, const Flow& flow, const Shapes& shapes, const Processor& processor) {
  const auto registers = [&](const Value& value) { return registers_for(value, shapes, processor); };
  Pressure pressure{.temporaries = most_temporaries(block, registers),
                    .parallelism = parallelism(block, registers, processor)};
  for (const Loop* loop = flow.loops().getLoopFor(&block); loop != nullptr && pressure.carried == 0;
       loop = loop->getParentLoop()) {
    for (const PHINode& phi : loop->getHeader()->phis()) {
      pressure.carried += registers(phi);
    }
  }
  return pressure;
}

}  // namespace tandem::kernels::cpu
