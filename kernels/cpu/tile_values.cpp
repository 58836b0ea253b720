#include "kernels/cpu/tile_values.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/VectorTypeUtils.h>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/division.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr unsigned max_folded_steps = 12;

Value* mask_bits(Builder& builder, Instruction::BinaryOps combine, ArrayRef<Value*> vectors) {
  Value* combined = vectors.front();
  for (Value* vector : vectors.drop_front()) {
    combined = builder.CreateBinOp(combine, combined, vector);
  }
  return builder.CreateBitCast(combined,
                               builder.getIntNTy(cast<FixedVectorType>(combined->getType())->getNumElements()));
}

}  // namespace

bool works_lanewise(const Instruction& instruction, const Shapes& shapes) {
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    const Intrinsic::ID id = call->getIntrinsicID();
    return isTriviallyVectorizable(id) && all_of(call->args(), [&](const Use& argument) {
             return !isVectorIntrinsicWithScalarOpAtArg(id, argument.getOperandNo(), nullptr) ||
                    shapes.of(argument).same_in_row();
           });
  }
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, FreezeInst, GetElementPtrInst,
             ExtractValueInst>(instruction);
}

Value* TileValues::first_lane(Value* value, unsigned row) {
  if (!isa<Instruction, Argument>(value)) {
    return value;
  }
  const ValueList& first_lanes = values_.at(value).first_lanes;
  return first_lanes[row % first_lanes.size()];
}

Value* TileValues::holds(Value* value, unsigned row) {
  return shapes.of(value).likely() ? values_.at(value).holds[row % rows_of(value)] : builder.getTrue();
}

Value* TileValues::spread(Value* first, std::int64_t stride, unsigned part) {
  if (stride == 0) {
    return builder.CreateVectorSplat(tile.lanes, first);
  }
  const bool is_pointer = first->getType()->isPointerTy();
  const unsigned bits = is_pointer ? 64 : first->getType()->getIntegerBitWidth();
  SmallVector<Constant*> steps;
  for (std::uint64_t lane = 0; lane < tile.lanes; ++lane) {
    steps.push_back(builder.getInt(APInt(64, stride * (lane + (part * tile.lanes))).trunc(bits)));
  }
  return is_pointer ? builder.CreatePtrAdd(first, ConstantVector::get(steps))
                    : builder.CreateAdd(builder.CreateVectorSplat(tile.lanes, first), ConstantVector::get(steps));
}

Value* TileValues::vector(Value* value, Place place) {
  const Shape shape = shapes.of(value);
  if (shape.linear()) {
    return spread(first_lane(value, place.row), shape.stride, place.part);
  }
  if (const ValueList& vectors = values_.at(value).vectors; !vectors.empty()) {
    return vectors[((place.row * tile.parts) + place.part) % vectors.size()];
  }
  if (Value* made = made_on_demand_.lookup(value)) {
    return made;
  }
  ++demand_depth_;
  Value* made = compute_vector(*cast<Instruction>(value), place);
  made_on_demand_[value] = made;
  if (--demand_depth_ == 0) {
    made_on_demand_.clear();
  }
  return made;
}

void TileValues::define_parameters(const Function& body) {
  for (const Argument& original : body.args()) {
    Value* first = builder.GetInsertBlock()->getParent()->getArg(original.getArgNo());
    const std::uint64_t step = &original == parameter(body, Parameter::slot) ? tile.row_slots : 1;
    TileValue rows{{first}};
    for (unsigned row = 1; row < rows_of(&original); ++row) {
      rows.first_lanes.push_back(builder.CreateNSWAdd(first, builder.getInt64(row * step)));
    }
    define(&original, rows);
  }
}

Value* TileValues::compute_vector(Instruction& instruction, Place place) {
  const auto as_vector = [&](Value* operand) { return vector(operand, place); };
  const auto as_is = [&](Value* operand) {
    return shapes.of(operand).same_in_row() ? first_lane(operand, place.row) : vector(operand, place);
  };
  Type* type = vector_type(instruction.getType());
  if (instruction.isIntDivRem()) {
    Value* dividend = as_vector(instruction.getOperand(0));
    return emit_division(builder, cast<BinaryOperator>(instruction).getOpcode(), dividend,
                         as_vector(instruction.getOperand(1)));
  }
  if (auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    ValueList arguments;
    for (const Use& argument : call->args()) {
      const bool scalar = isVectorIntrinsicWithScalarOpAtArg(call->getIntrinsicID(), argument.getOperandNo(), nullptr);
      arguments.push_back(scalar ? first_lane(argument, place.row) : as_vector(argument));
    }
    return builder.CreateIntrinsic(type, call->getIntrinsicID(), arguments, isa<FPMathOperator>(call) ? call : nullptr);
  }
  Instruction* copy = instruction.clone();
  for (Use& use : copy->operands()) {
    const bool may_be_scalar = isa<GetElementPtrInst>(copy) || (isa<SelectInst>(copy) && use.getOperandNo() == 0);
    use.set(may_be_scalar ? as_is(use) : as_vector(use));
    // LLVM 22's InstCombine corrupts the scalar base of two vectors of pointers that are compared or subtracted.
    if (isa<ICmpInst, PtrToIntInst>(copy) && use->getType()->isPtrOrPtrVectorTy()) {
      use.set(emit_hidden(builder, use));
    }
  }
  copy->mutateType(type);
  copy->dropUnknownNonDebugMetadata();
  return builder.Insert(copy);
}

SmallVector<Place, 8> TileValues::places(unsigned rows) const {
  SmallVector<Place, 8> list;
  for (unsigned index = 0; index < rows * tile.parts; ++index) {
    list.push_back({index / tile.parts, index % tile.parts});
  }
  return list;
}

Type* TileValues::vector_type(Type* scalar) const { return toVectorizedTy(scalar, ElementCount::getFixed(tile.lanes)); }

Value* TileValues::active(const Mask& mask, Place place, unsigned rows) {
  if (mask.empty()) {
    return nullptr;
  }
  Value* lanes = mask[(place.row * tile.parts) + place.part];
  for (unsigned row = rows; row < tile.rows; ++row) {
    lanes = builder.CreateOr(lanes, mask[(row * tile.parts) + place.part]);
  }
  return lanes;
}

Value* TileValues::any_active_in_row(const Mask& mask, unsigned row, unsigned rows) {
  return mask.empty() || rows == 1 ? builder.getTrue() : any(ArrayRef(mask).slice(row * tile.parts, tile.parts));
}

Value* TileValues::any(ArrayRef<Value*> vectors) {
  return builder.CreateIsNotNull(mask_bits(builder, Instruction::Or, vectors));
}

Value* TileValues::all(ArrayRef<Value*> vectors) {
  Value* bits = mask_bits(builder, Instruction::And, vectors);
  return builder.CreateICmpEQ(bits, Constant::getAllOnesValue(bits->getType()));
}

LaneReader::LaneReader(TileValues& values, Place place, ArrayRef<Value*> wanted) : values_(values), place_(place) {
  for_each(wanted, [&](Value* value) { prepare(value); });
}

bool LaneReader::follows_from_ids(const Value* value, unsigned& budget) const {
  if (values_.shapes.of(value).linear()) {
    return true;
  }
  const auto* step = cast<Instruction>(value);
  const bool folds =
      isa<CastInst>(step) || (isa<BinaryOperator>(step) && !step->isIntDivRem() &&
                              (isa<Constant>(step->getOperand(1)) || step->getOpcode() == Instruction::Add ||
                               step->getOpcode() == Instruction::Or));
  if (!folds || !step->getType()->isIntegerTy() || budget == 0) {
    return false;
  }
  --budget;
  return all_of(step->operand_values(), [&](const Value* operand) { return follows_from_ids(operand, budget); });
}

void LaneReader::prepare(Value* value) {
  if (values_.shapes.of(value).linear() || prepared_.contains(value)) {
    return;
  }
  // A vector of addresses is twice the size of its indices, and scalar code adds them for free.
  // Where the first id is aligned, the lanes of an index such as `id % 4 * 9 + id / 4` are constants apart.
  if (unsigned budget = max_folded_steps; isa<GetElementPtrInst, SExtInst, ZExtInst, AddrSpaceCastInst>(value) ||
                                          (values_.tile.aligned && follows_from_ids(value, budget))) {
    for_each(cast<User>(value)->operands(), [&](Value* operand) { prepare(operand); });
    return;
  }
  Value* vector = values_.vector(value, place_);
  const DataLayout& layout = values_.builder.GetInsertBlock()->getDataLayout();
  if (layout.getTypeSizeInBits(value->getType()) == layout.getTypeAllocSizeInBits(value->getType())) {
    AllocaInst* spill = new_variable(values_.builder, vector->getType());
    values_.builder.CreateStore(std::exchange(vector, spill), spill);
  }
  prepared_[value] = vector;
}

Value* LaneReader::read(Value* value, Value* index) {
  Builder& builder = values_.builder;
  if (const Shape shape = values_.shapes.of(value); shape.linear()) {
    Value* first = values_.first_lane(value, place_.row);
    if (shape.stride == 0) {
      return first;
    }
    Value* lane = builder.CreateAdd(index, builder.getInt64(place_.part * values_.tile.lanes));
    Value* offset = builder.CreateMul(lane, builder.getInt64(shape.stride));
    return first->getType()->isPointerTy() ? builder.CreatePtrAdd(first, offset)
                                           : builder.CreateAdd(first, builder.CreateTrunc(offset, first->getType()));
  }
  Value* source = prepared_.lookup(value);
  if (source == nullptr) {
    Instruction* copy =
        emit_copy(builder, *cast<Instruction>(value), [&](Value* operand) { return read(operand, index); });
    copy->dropPoisonGeneratingFlags();
    return copy;
  }
  if (!isa<AllocaInst>(source)) {
    return builder.CreateExtractElement(source, index);
  }
  // Volatile, or LLVM would turn it back into an extraction.
  return builder.CreateLoad(value->getType(), builder.CreateInBoundsGEP(value->getType(), source, index), true);
}

}  // namespace tandem::kernels::cpu
