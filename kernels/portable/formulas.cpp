#include "kernels/portable/formulas.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/SaveAndRestore.h>

#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;
using Index = FormulaBuilder::Index;
using Kind = TermTable::Kind;

/// A launch with new values evaluates them all.
constexpr std::size_t most_terms = 2000;
constexpr unsigned longest_step = 8;

/// 0 if terms cannot describe the type.
std::uint32_t bits_of(const Type* type) {
  if (type->isPointerTy()) {
    return 64;
  }
  return type->isIntOrIntVectorTy() && type->getScalarSizeInBits() <= 64 ? type->getScalarSizeInBits() : 0;
}

std::optional<Kind> kind_of(Builtin builtin) {
  static const std::map<Builtin, Kind> kinds{
      {Builtin::global_id, Kind::global_id},         {Builtin::local_id, Kind::local_id},
      {Builtin::group_id, Kind::group_id},           {Builtin::global_size, Kind::global_size},
      {Builtin::group_size, Kind::group_size},       {Builtin::group_count, Kind::group_count},
      {Builtin::global_offset, Kind::global_offset}, {Builtin::dimensions, Kind::dimensions}};
  const auto found = kinds.find(builtin);
  return found != kinds.end() ? std::optional(found->second) : std::nullopt;
}

bool adds(const Instruction& instruction) {
  const auto* bit_or = dyn_cast<PossiblyDisjointInst>(&instruction);
  return instruction.getOpcode() == Instruction::Add || (bit_or != nullptr && bit_or->isDisjoint());
}

/// How many of the value's low bits the user depends on.
unsigned bits_seen(const Value& value, const User& user) {
  using namespace PatternMatch;
  const unsigned bits = bits_of(value.getType());
  const APInt* constant = nullptr;
  if (match(&user, m_Shl(m_Specific(&value), m_APInt(constant)))) {
    return bits - constant->getLimitedValue(bits);
  }
  if (match(&user, m_And(m_Specific(&value), m_APInt(constant)))) {
    return constant->getActiveBits();
  }
  return isa<TruncInst>(user) ? bits_of(user.getType()) : bits;
}

/// Whether `value` is the phi, or an extension of all of the phi's bits that any code sees. LLVM leaves such a phi
/// where a size_t is added to an int.
bool passes_for(const PHINode& phi, const Value* value) {
  using namespace PatternMatch;
  if (value == &phi) {
    return true;
  }
  const APInt* constant = nullptr;
  const APInt* back = nullptr;
  const User* narrowed = nullptr;
  if (match(value, m_AShr(m_Shl(m_Specific(&phi), m_APInt(constant)), m_APInt(back))) && *constant == *back) {
    narrowed = cast<User>(cast<User>(value)->getOperand(0));
  } else if (match(value, m_And(m_Specific(&phi), m_APInt(constant))) && constant->isMask()) {
    narrowed = cast<User>(value);
  }
  return narrowed != nullptr &&
         all_of(phi.users(), [&](const User* user) { return bits_seen(phi, *user) <= bits_seen(phi, *narrowed); });
}

}  // namespace

FormulaBuilder::FormulaBuilder(Function& kernel, const DominatorTree& dominators, const LoopInfo& loops,
                               TermTable& terms)
    : dominators_(dominators), loops_(loops), terms_(terms) {
  for (const auto& [load, offset] : argument_loads(kernel)) {
    if (!load->getType()->isPointerTy() || load->getType()->getPointerAddressSpace() != address_space::local) {
      argument_offsets_[load] = static_cast<std::int64_t>(offset);
    }
  }
}

bool FormulaBuilder::full() const { return terms_.size() > most_terms; }

Index FormulaBuilder::value(const Value* value, Block user, unsigned lane) {
  const std::uint32_t bits = bits_of(value->getType());
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) {
    const auto* constant = dyn_cast<Constant>(value);
    constant =
        constant != nullptr && constant->getType()->isVectorTy() ? constant->getAggregateElement(lane) : constant;
    if (const auto* integer = dyn_cast_or_null<ConstantInt>(constant)) {
      return terms_.constant(bits, integer->getSExtValue());
    }
    // An undefined value may be another at each use.
    return terms_.unknown(bits, loops_.getLoopFor(user));
  }
  if (!values_.contains({value, lane})) {
    const Index term = translate(*instruction, lane);
    values_[{value, lane}] = term;
  }
  const Index term = values_[{value, lane}];
  const Loop* loop = terms_.varies_in(term);
  if (loop == nullptr || loop->contains(user)) {
    return term;
  }
  while (loop != nullptr && !loop->contains(user)) {
    loop = loop->getParentLoop();
  }
  if (!last_values_.contains({term, loop})) {
    last_values_[{term, loop}] = terms_.unknown(bits, loop);
  }
  return last_values_[{term, loop}];
}

Index FormulaBuilder::translate(const Instruction& instruction, unsigned lane) {
  const SaveAndRestore deeper(depth_, depth_ + 1);
  const Loop* loop = loops_.getLoopFor(instruction.getParent());
  const std::uint32_t bits = bits_of(instruction.getType());
  const bool is_pointer = instruction.getType()->isPointerTy();
  const auto unknown = [&] {
    const ConstantRange range =
        is_pointer ? ConstantRange::getFull(bits) : computeConstantRange(&instruction, /*ForSigned=*/true);
    return range.isEmptySet()
               ? terms_.unknown(bits, loop)
               : terms_.unknown(bits, loop, {range.getSignedMin().getSExtValue(), range.getSignedMax().getSExtValue()});
  };
  if (const auto argument = argument_offsets_.find(&instruction);
      argument != argument_offsets_.end() && bits % 8 == 0) {
    return is_pointer ? terms_.constant(64, lane == base_lane ? argument->second : 0)
                      : terms_.add({Kind::argument, bits, argument->second + (lane * bits / 8)});
  }
  if (depth_ > deepest_recursion || full()) {
    return unknown();
  }
  std::optional<Index> term;
  if (const auto* phi = dyn_cast<PHINode>(&instruction)) {
    if (!loops_.isLoopHeader(phi->getParent())) {
      return merge(*phi, lane);
    }
    // For the values that the step is sought among, which may lead back here.
    const Index placeholder = values_[{phi, lane}] = unknown();
    return induction(*phi, lane).value_or(placeholder);
  }
  if (const auto* call = dyn_cast<CallInst>(&instruction)) {
    term = intrinsic(*call, lane);
  } else if (const auto* compare = dyn_cast<ICmpInst>(&instruction)) {
    term = comparison(*compare, lane);
  } else if (isa<ExtractElementInst, InsertElementInst, ShuffleVectorInst>(instruction)) {
    term = vector_lane(instruction, lane);
  } else if (all_of(instruction.operands(), [](const Use& operand) { return bits_of(operand->getType()) != 0; })) {
    term = arithmetic(instruction, lane);
  }
  return term ? *term : unknown();
}

std::optional<Index> FormulaBuilder::arithmetic(const Instruction& instruction, unsigned lane) {
  static const std::map<unsigned, Kind> binary{{Instruction::Add, Kind::add},
                                               {Instruction::Sub, Kind::subtract},
                                               {Instruction::Mul, Kind::multiply},
                                               {Instruction::SDiv, Kind::divide},
                                               {Instruction::UDiv, Kind::divide_unsigned},
                                               {Instruction::SRem, Kind::remainder},
                                               {Instruction::URem, Kind::remainder_unsigned},
                                               {Instruction::Shl, Kind::shift_left},
                                               {Instruction::AShr, Kind::shift_right},
                                               {Instruction::LShr, Kind::shift_right_unsigned},
                                               {Instruction::And, Kind::bit_and},
                                               {Instruction::Or, Kind::bit_or},
                                               {Instruction::Xor, Kind::bit_xor}};
  const auto operand = [&](unsigned index) {
    return value(instruction.getOperand(index), instruction.getParent(), lane);
  };
  const std::uint32_t bits = bits_of(instruction.getType());
  const unsigned opcode = instruction.getOpcode();
  if (const auto found = binary.find(opcode); found != binary.end()) {
    const Index left = operand(0);
    const Index right = operand(1);
    if (bits == 1 && instruction.isBitwiseLogicOp()) {
      if (opcode == Instruction::Xor) {
        return terms_.select(right, terms_.negate(left), left);
      }
      return opcode == Instruction::And ? terms_.both(left, right) : terms_.either(left, right);
    }
    return terms_.apply(adds(instruction) ? Kind::add : found->second, left, right);
  }
  switch (opcode) {
    case Instruction::ZExt:
      return terms_.add({instruction.hasNonNeg() ? Kind::resize : Kind::zero_extend, bits, operand(0)});
    case Instruction::SExt:
    case Instruction::Trunc:
    case Instruction::Freeze:
    case Instruction::AddrSpaceCast:
      return terms_.resize(operand(0), bits);
    case Instruction::Select: {
      const Value* condition = instruction.getOperand(0);
      const Index holds = value(condition, instruction.getParent(), condition->getType()->isVectorTy() ? lane : 0);
      const Index if_so = operand(1);
      return terms_.select(holds, if_so, operand(2));
    }
    case Instruction::GetElementPtr: {
      const Index start = operand(0);
      const std::optional<Index> moved =
          lane == base_lane ? terms_.constant(64, 0) : displacement(cast<GetElementPtrInst>(instruction));
      return moved ? std::optional(terms_.apply(Kind::add, start, *moved)) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

std::optional<Index> FormulaBuilder::displacement(const GetElementPtrInst& element) {
  SmallMapVector<Value*, APInt, 4> indices;
  APInt fixed(64, 0);
  if (element.getDataLayout().getIndexTypeSizeInBits(element.getType()) != 64 ||
      !element.collectOffset(element.getDataLayout(), 64, indices, fixed)) {
    return std::nullopt;
  }
  Index total = terms_.constant(64, fixed.getSExtValue());
  for (const auto& [index, bytes] : indices) {
    if (bits_of(index->getType()) == 0) {
      return std::nullopt;
    }
    const Index count = terms_.resize(value(index, element.getParent()), 64);
    total =
        terms_.apply(Kind::add, total, terms_.apply(Kind::multiply, count, terms_.constant(64, bytes.getSExtValue())));
  }
  return total;
}

std::optional<Index> FormulaBuilder::intrinsic(const CallInst& call, unsigned lane) {
  const std::uint32_t bits = bits_of(call.getType());
  if (const std::optional<BuiltinCall> builtin = as_builtin_call(call)) {
    const std::optional<Kind> kind = kind_of(builtin->builtin);
    return kind ? std::optional(terms_.add({*kind, bits, builtin->dimension})) : std::nullopt;
  }
  const auto operand = [&](unsigned index) { return value(call.getArgOperand(index), call.getParent(), lane); };
  if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(&call)) {
    const Index left = operand(0);
    const Index right = operand(1);
    const Index is_less = terms_.add({extreme->isSigned() ? Kind::less : Kind::less_unsigned, 1, left, right});
    return ICmpInst::isLT(extreme->getPredicate()) ? terms_.select(is_less, left, right)
                                                   : terms_.select(is_less, right, left);
  }
  if (call.getIntrinsicID() == Intrinsic::abs) {
    const Index zero = terms_.constant(bits, 0);
    const Index is_negative = terms_.compare(Kind::less, operand(0), zero);
    return terms_.select(is_negative, terms_.apply(Kind::subtract, zero, operand(0)), operand(0));
  }
  if (call.getIntrinsicID() == Intrinsic::usub_sat) {
    const Index left = operand(0);
    const Index right = operand(1);
    const Index difference = terms_.apply(Kind::subtract, left, right);
    const Index is_less = terms_.compare(Kind::less_unsigned, left, right);
    return terms_.select(is_less, terms_.constant(bits, 0), difference);
  }
  return std::nullopt;
}

std::optional<Index> FormulaBuilder::vector_lane(const Instruction& instruction, unsigned lane) {
  const auto* source = dyn_cast<FixedVectorType>(instruction.getOperand(0)->getType());
  if (source == nullptr || bits_of(source) == 0) {
    return std::nullopt;
  }
  const unsigned lanes = source->getNumElements();
  const auto operand = [&](unsigned index, unsigned from) {
    return value(instruction.getOperand(index), instruction.getParent(), from);
  };
  if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
    const int chosen = shuffle->getMaskValue(lane);
    return chosen >= 0 ? std::optional(operand(chosen / lanes, chosen % lanes)) : std::nullopt;
  }
  const auto* place = dyn_cast<ConstantInt>(instruction.getOperand(instruction.getNumOperands() - 1));
  if (place == nullptr || place->uge(lanes)) {
    return std::nullopt;
  }
  if (isa<ExtractElementInst>(instruction)) {
    return operand(0, place->getZExtValue());
  }
  return place->equalsInt(lane) ? operand(1, 0) : operand(0, lane);
}

std::optional<Index> FormulaBuilder::absolute_address(const Value* pointer, Block user) {
  const unsigned space = pointer->getType()->getPointerAddressSpace();
  if (space == address_space::local || space == address_space::private_memory) {
    return std::nullopt;
  }
  if (isa<ConstantPointerNull>(pointer)) {
    return terms_.constant(64, 0);
  }
  const scheduler::Term base = terms_[value(pointer, user, base_lane)];
  if (base.kind != Kind::constant) {
    return std::nullopt;
  }
  const Index start = terms_.add({Kind::argument, 64, base.first});
  return terms_.apply(Kind::add, start, value(pointer, user, offset_lane));
}

std::optional<Index> FormulaBuilder::comparison(const ICmpInst& compare, unsigned lane) {
  const Type* type = compare.getOperand(0)->getType();
  if (bits_of(type) == 0) {
    return std::nullopt;
  }
  const auto operand = [&](unsigned index) {
    return type->isPointerTy() ? absolute_address(compare.getOperand(index), compare.getParent())
                               : std::optional(value(compare.getOperand(index), compare.getParent(), lane));
  };
  const std::optional<Index> left = operand(0);
  const std::optional<Index> right = operand(1);
  if (!left || !right) {
    return std::nullopt;
  }
  const CmpInst::Predicate test = compare.getPredicate();
  const Kind order = compare.isSigned() ? Kind::less : Kind::less_unsigned;
  const bool swapped = ICmpInst::isGT(test) || ICmpInst::isLE(test);
  const Index holds =
      terms_.compare(compare.isEquality() ? Kind::equal : order, swapped ? *right : *left, swapped ? *left : *right);
  return test == CmpInst::ICMP_NE || CmpInst::isNonStrictPredicate(test) ? terms_.negate(holds) : holds;
}

std::optional<Index> FormulaBuilder::induction(const PHINode& phi, unsigned lane) {
  const Loop& loop = *loops_.getLoopFor(phi.getParent());
  const Value* start = nullptr;
  const Value* next = nullptr;
  for (const Use& incoming : phi.incoming_values()) {
    const Value*& known = loop.contains(phi.getIncomingBlock(incoming)) ? next : start;
    if (known != nullptr && known != incoming.get()) {
      return std::nullopt;
    }
    known = incoming.get();
  }
  const std::optional<Index> step = step_from(phi, next, lane, 0);
  const std::optional<Index> round = step && !loop.contains(terms_.varies_in(*step)) ? round_of(loop) : std::nullopt;
  if (!step || !round) {
    return std::nullopt;
  }
  const Index first = value(start, phi.getParent(), lane);
  return terms_.apply(Kind::add, first,
                      terms_.apply(Kind::multiply, terms_.resize(*round, bits_of(phi.getType())), *step));
}

/// What is added to the phi to make `next`, if that is how it is made.
std::optional<Index> FormulaBuilder::step_from(const PHINode& phi, const Value* next, unsigned lane, unsigned depth) {
  const auto* instruction = dyn_cast<Instruction>(next);
  if (passes_for(phi, next)) {
    return terms_.constant(bits_of(phi.getType()), 0);
  }
  if (instruction == nullptr || depth == longest_step ||
      loops_.getLoopFor(instruction->getParent()) != loops_.getLoopFor(phi.getParent())) {
    return std::nullopt;
  }
  const auto* element = dyn_cast<GetElementPtrInst>(instruction);
  const bool subtracts = instruction->getOpcode() == Instruction::Sub;
  const unsigned sides = adds(*instruction) ? 2 : int{element != nullptr || subtracts};
  for (unsigned side = 0; side < sides; ++side) {
    const std::optional<Index> step = step_from(phi, instruction->getOperand(side), lane, depth + 1);
    if (!step) {
      continue;
    }
    if (element != nullptr && lane == base_lane) {
      return step;
    }
    const std::optional<Index> more = element != nullptr
                                          ? displacement(*element)
                                          : value(instruction->getOperand(1 - side), instruction->getParent(), lane);
    return more ? std::optional(terms_.apply(subtracts ? Kind::subtract : Kind::add, *step, *more)) : std::nullopt;
  }
  return std::nullopt;
}

Index FormulaBuilder::merge(const PHINode& phi, unsigned lane) {
  const Block block = phi.getParent();
  std::optional<Index> merged;
  for (const Use& incoming : reverse(phi.incoming_values())) {
    if (const Block source = phi.getIncomingBlock(incoming); dominators_.isReachableFromEntry(source)) {
      const Index arm = value(incoming.get(), block, lane);
      merged = merged && *merged != arm ? terms_.select(edge(parent(block), source, block, false), arm, *merged) : arm;
    }
  }
  return merged ? *merged : terms_.unknown(bits_of(phi.getType()), loops_.getLoopFor(block));
}

}  // namespace tandem::kernels
