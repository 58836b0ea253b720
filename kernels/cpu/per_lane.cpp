#include "kernels/cpu/per_lane.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "kernels/cpu/access_groups.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

std::optional<Intrinsic::ID> reduction_for(AtomicRMWInst::BinOp operation) {
  switch (operation) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub:
      return Intrinsic::vector_reduce_add;
    case AtomicRMWInst::And:
      return Intrinsic::vector_reduce_and;
    case AtomicRMWInst::Or:
      return Intrinsic::vector_reduce_or;
    case AtomicRMWInst::Xor:
      return Intrinsic::vector_reduce_xor;
    case AtomicRMWInst::Max:
      return Intrinsic::vector_reduce_smax;
    case AtomicRMWInst::Min:
      return Intrinsic::vector_reduce_smin;
    case AtomicRMWInst::UMax:
      return Intrinsic::vector_reduce_umax;
    case AtomicRMWInst::UMin:
      return Intrinsic::vector_reduce_umin;
    default:
      return std::nullopt;
  }
}

bool adds(const AtomicRMWInst& update) {
  return is_contained({AtomicRMWInst::Add, AtomicRMWInst::Sub}, update.getOperation());
}

/// For each lane, the sum of those before it.
Value* sums_before(Builder& builder, Value* vector, unsigned lanes) {
  const auto shifted = [&](Value* source, unsigned distance) {
    return builder.CreateShuffleVector(Constant::getNullValue(source->getType()), source,
                                       createSequentialMask(lanes - distance, lanes, 0));
  };
  Value* sums = vector;
  for (unsigned distance = 1; distance < lanes; distance *= 2) {
    sums = builder.CreateAdd(sums, shifted(sums, distance));
  }
  return builder.CreateSub(sums, vector);
}

/// What each lane would have got from an addition or subtraction of its own, if the lanes had taken turns.
ValueList results_in_turn(Builder& builder, const AtomicRMWInst& update, Value* first, ArrayRef<Value*> parts,
                          unsigned lanes) {
  const auto operation = update.getOperation() == AtomicRMWInst::Add ? Instruction::Add : Instruction::Sub;
  ValueList results;
  for (Value* part : parts) {
    results.push_back(
        builder.CreateBinOp(operation, builder.CreateVectorSplat(lanes, first), sums_before(builder, part, lanes)));
    first = builder.CreateBinOp(operation, first, builder.CreateAddReduce(part));
  }
  return results;
}

TileValue emit_combined(TileValues& values, AtomicRMWInst& update, const Mask& mask) {
  Builder& builder = values.builder;
  const Intrinsic::ID reduction = *reduction_for(update.getOperation());
  Value* identity = builder.CreateVectorSplat(values.tile.lanes, getReductionIdentity(reduction, update.getType(), {}));
  const unsigned rows = values.tile.rows;
  TileValue result;
  for (unsigned row = 0; row < rows; ++row) {
    ValueList parts;
    for (unsigned part = 0; part < values.tile.parts; ++part) {
      Value* operand = values.vector(update.getValOperand(), {row, part});
      Value* active = values.active(mask, {row, part}, rows);
      parts.push_back(active != nullptr ? builder.CreateSelect(active, operand, identity) : operand);
    }
    const auto update_once = [&] {
      Value* total = builder.CreateUnaryIntrinsic(reduction, concatenateVectors(builder, parts));
      Instruction* combined = builder.Insert(update.clone());
      combined->setOperand(0, values.first_lane(update.getPointerOperand(), row));
      combined->setOperand(1, total);
      return update.use_empty() ? ValueList{} : ValueList{combined};
    };
    const auto skip = [&] { return ValueList(update.use_empty() ? 0 : 1, PoisonValue::get(update.getType())); };
    for (Value* earlier :
         emit_choice(builder, values.any_active_in_row(mask, row, rows), Odds::even, update_once, skip)) {
      result.vectors.append(results_in_turn(builder, update, earlier, parts, values.tile.lanes));
    }
  }
  return result;
}

Value* insert_lane(Builder& builder, Value* vector, Value* scalar, Value* index) {
  auto* fields = dyn_cast<StructType>(scalar->getType());
  if (fields == nullptr) {
    return builder.CreateInsertElement(vector, scalar, index);
  }
  for (unsigned field = 0; field < fields->getNumElements(); ++field) {
    Value* column = builder.CreateExtractValue(vector, field);
    column = builder.CreateInsertElement(column, builder.CreateExtractValue(scalar, field), index);
    vector = builder.CreateInsertValue(vector, column, field);
  }
  return vector;
}

}  // namespace

bool combines_across_lanes(const Instruction& instruction, const Shapes& shapes) {
  const auto* update = dyn_cast<AtomicRMWInst>(&instruction);
  return update != nullptr && (update->use_empty() || adds(*update)) &&
         shapes.of(update->getPointerOperand()).same_in_row() && reduction_for(update->getOperation());
}

Value* emit_lane_by_lane(TileValues& values, Instruction& instruction, Place place, Value* active) {
  Builder& builder = values.builder;
  Type* type = values.vector_type(instruction.getType());
  AllocaInst* vector = instruction.use_empty() ? nullptr : new_variable(builder, type);
  if (vector != nullptr) {
    builder.CreateStore(PoisonValue::get(type), vector);
  }
  LaneReader reader(values, place, ValueList(instruction.operands()));
  const auto run_lane = [&](Value* index) {
    Value* scalar = emit_copy(builder, instruction, [&](Value* operand) { return reader.read(operand, index); });
    if (vector != nullptr && !isa<Constant>(index) && is_plain_access(instruction)) {
      builder.CreateStore(scalar, builder.CreateInBoundsGEP(scalar->getType(), vector, index));
    } else if (vector != nullptr) {
      builder.CreateStore(insert_lane(builder, builder.CreateLoad(type, vector), scalar, index), vector);
    }
  };
  if (active != nullptr) {
    emit_for_active_lanes(builder, active, run_lane);
  } else {
    for (unsigned index = 0; index < values.tile.lanes; ++index) {
      run_lane(builder.getInt64(index));
    }
  }
  return vector != nullptr ? builder.CreateLoad(type, vector) : nullptr;
}

TileValue emit_per_lane(TileValues& values, Instruction& instruction, const Mask& mask) {
  if (combines_across_lanes(instruction, values.shapes)) {
    return emit_combined(values, cast<AtomicRMWInst>(instruction), mask);
  }
  const unsigned rows = values.rows_of(&instruction);
  TileValue result;
  for (const Place place : values.places(rows)) {
    result.vectors.push_back(emit_lane_by_lane(values, instruction, place, values.active(mask, place, rows)));
  }
  return result;
}

void demote_local_atomics(Function& function) {
  const auto is_local = [](const Value* pointer) {
    return pointer->getType()->getPointerAddressSpace() == address_space::local;
  };
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (auto* update = dyn_cast<AtomicRMWInst>(&instruction);
        update != nullptr && is_local(update->getPointerOperand())) {
      lowerAtomicRMWInst(update);
    } else if (auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction);
               swap != nullptr && is_local(swap->getPointerOperand())) {
      lowerAtomicCmpXchgInst(swap);
    } else if (auto* store = dyn_cast<StoreInst>(&instruction);
               store != nullptr && is_local(store->getPointerOperand())) {
      store->setAtomic(AtomicOrdering::NotAtomic);
    } else if (auto* fence = dyn_cast<FenceInst>(&instruction);
               fence != nullptr && function.getContext().getSyncScopeName(fence->getSyncScopeID()) == "workgroup") {
      fence->setSyncScopeID(SyncScope::SingleThread);
    }
  }
}

}  // namespace tandem::kernels::cpu
