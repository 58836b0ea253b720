#include "kernels/cpu/prepare.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "kernels/cpu/building.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/unroll.hpp"
#include "kernels/emit.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr std::uint64_t max_expanded_copy_bytes = 64;
constexpr int max_loop_nest = 3;
constexpr unsigned max_recomputed_depth = 4;

void expand_small_copy(MemIntrinsic& copy) {
  auto* length = dyn_cast<ConstantInt>(copy.getLength());
  if (length == nullptr || length->getZExtValue() > max_expanded_copy_bytes || copy.isVolatile()) {
    return;
  }
  const std::uint64_t bytes = length->getZExtValue();
  const Align piece = commonAlignment(std::min(copy.getDestAlign().valueOrOne(), Align(8)), bytes);
  Builder builder(&copy);
  IntegerType* type = builder.getIntNTy(piece.value() * 8);
  const auto at = [&](Value* base, std::uint64_t offset) {
    return builder.CreateInBoundsPtrAdd(base, builder.getInt64(offset));
  };
  ValueList pieces;
  for (std::uint64_t offset = 0; offset < bytes; offset += piece.value()) {
    if (auto* transfer = dyn_cast<MemTransferInst>(&copy)) {
      pieces.push_back(builder.CreateAlignedLoad(type, at(transfer->getRawSource(), offset),
                                                 std::min(piece, transfer->getSourceAlign().valueOrOne())));
    } else {
      pieces.push_back(emit_repeated_byte(builder, cast<MemSetInst>(copy).getValue(), type));
    }
  }
  for (auto [index, value] : enumerate(pieces)) {
    builder.CreateAlignedStore(value, at(copy.getRawDest(), index * piece.value()), piece);
  }
  copy.eraseFromParent();
}

/// LLVM's scalariser leaves the casts between a vector and one scalar.
void expand_vector_cast(BitCastInst& cast) {
  auto* from = dyn_cast<FixedVectorType>(cast.getSrcTy());
  auto* to = dyn_cast<FixedVectorType>(cast.getDestTy());
  if ((from == nullptr) == (to == nullptr)) {
    return;
  }
  Builder builder(&cast);
  FixedVectorType* vector = from != nullptr ? from : to;
  const unsigned bits = vector->getScalarSizeInBits();
  Type* element = builder.getIntNTy(bits);
  Type* whole = builder.getIntNTy(bits * vector->getNumElements());
  Value* source = cast.getOperand(0);
  Value* result = Constant::getNullValue(from != nullptr ? whole : to);
  for (unsigned index = 0; index < vector->getNumElements(); ++index) {
    if (from != nullptr) {
      Value* piece = builder.CreateBitCast(builder.CreateExtractElement(source, index), element);
      result = builder.CreateOr(builder.CreateShl(builder.CreateZExt(piece, whole), index * bits), result);
    } else {
      Value* piece =
          builder.CreateTrunc(builder.CreateLShr(builder.CreateBitCast(source, whole), index * bits), element);
      result = builder.CreateInsertElement(result, builder.CreateBitCast(piece, to->getElementType()), index);
    }
  }
  cast.replaceAllUsesWith(builder.CreateBitCast(result, cast.getDestTy()));
  cast.eraseFromParent();
}

/// Kernels written for GPUs mark an index `volatile` to save registers there. Other uses of the word may be meant to
/// take time or to fix a rounding, and stay.
void drop_volatile_from_indices(Function& kernel) {
  for (Instruction& variable : kernel.getEntryBlock()) {
    if (!isa<AllocaInst>(variable) || !cast<AllocaInst>(variable).getAllocatedType()->isIntegerTy() ||
        count_if(variable.users(), IsaPred<StoreInst>) != 1) {
      continue;
    }
    for (User* user : variable.users()) {
      if (auto* load = dyn_cast<LoadInst>(user)) {
        load->setVolatile(false);
      } else if (auto* store = dyn_cast<StoreInst>(user); store != nullptr && store->getPointerOperand() == &variable) {
        store->setVolatile(false);
      }
    }
  }
}

ValueList operands_of(const ValueList& steps, unsigned index) {
  return ValueList(map_range(steps, [&](Value* step) { return cast<User>(step)->getOperand(index); }));
}

/// Whether all the values come of the same arithmetic on the same values, in at most `depth` steps.
bool are_alike(const ValueList& values, unsigned depth) {
  if (all_equal(values)) {
    return true;
  }
  const auto* first = dyn_cast<Instruction>(values.front());
  return depth > 0 && isa_and_present<BinaryOperator, CastInst>(first) &&
         all_of(values,
                [&](Value* value) {
                  return isa<Instruction>(value) && cast<Instruction>(value)->isSameOperationAs(first);
                }) &&
         all_of(seq(first->getNumOperands()),
                [&](unsigned index) { return are_alike(operands_of(values, index), depth - 1); });
}

Value* emit_common(Builder& builder, const ValueList& values) {
  if (all_equal(values)) {
    return values.front();
  }
  Instruction* copy = cast<Instruction>(values.front())->clone();
  for (Use& use : copy->operands()) {
    use.set(emit_common(builder, operands_of(values, use.getOperandNo())));
  }
  for_each(values, [&](Value* value) { copy->andIRFlags(value); });
  return builder.Insert(copy);
}

/// To save a step on one path, LLVM computes a value on each side of a branch. A loop counter then seems to depend on
/// the branch, so that the loop is neither unrolled nor known to be the same for all work-items.
void recompute_after_joins(Function& kernel) {
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&kernel)) {
    for (PHINode& phi : make_early_inc_range(block->phis())) {
      const ValueList incoming(phi.incoming_values());
      if (!all_equal(incoming) && are_alike(incoming, max_recomputed_depth)) {
        Builder builder(block, block->getFirstInsertionPt());
        phi.replaceAllUsesWith(emit_common(builder, incoming));
      }
    }
  }
}

/// Removes hints that speak of one work-item and would be false of several that run as one.
void drop_hints(Function& kernel) {
  SmallPtrSet<const Metadata*, 8> declared_scopes;
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (auto* declaration = dyn_cast<NoAliasScopeDeclInst>(&instruction)) {
      declared_scopes.insert(declaration->getScopeList()->getOperand(0));
    }
    auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
    if (intrinsic != nullptr && intrinsic->isAssumeLikeIntrinsic() && intrinsic->use_empty()) {
      intrinsic->eraseFromParent();
    }
  }
  for (Instruction& instruction : instructions(kernel)) {
    if (const MDNode* scopes = instruction.getMetadata(LLVMContext::MD_noalias)) {
      SmallVector<Metadata*> kept;
      copy_if(scopes->operands(), std::back_inserter(kept),
              [&](const Metadata* scope) { return !declared_scopes.contains(scope); });
      instruction.setMetadata(LLVMContext::MD_noalias, MDNode::get(kernel.getContext(), kept));
    }
  }
}

bool is_irreducible(Function& function) {
  if (function.isDeclaration()) {
    return false;
  }
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  ReversePostOrderTraversal<const Function*> order(&function);
  return containsIrreducibleCFG<const BasicBlock*>(order, loops);
}

}  // namespace

void simplify(Function& kernel, const Processor& processor) {
  drop_volatile_from_indices(kernel);
  recompute_after_joins(kernel);
  run_passes(*kernel.getParent(),
             "function(mem2reg,instcombine,simplifycfg,correlated-propagation,"
             "loop-mssa(loop-rotate,licm),loop-unroll<O3;no-partial;no-runtime;no-upperbound;no-peeling>,"
             "sroa,early-cse<memssa>,simplifycfg,instcombine,loop-mssa(licm))",
             processor.machine.get());
  for (int round = 0; round < max_loop_nest && mark_private_array_loops(kernel); ++round) {
    run_passes(*kernel.getParent(),
               "function(loop-unroll<O3;no-partial;no-runtime;no-upperbound;no-peeling>,sroa,early-cse,simplifycfg,"
               "instcombine)",
               processor.machine.get());
  }
  drop_hints(kernel);
}

void scalarise(Function& kernel, const Processor& processor) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (auto* copy = dyn_cast<MemIntrinsic>(&instruction)) {
      expand_small_copy(*copy);
    }
  }
  run_passes(*kernel.getParent(), "function(sroa,expand-reductions,scalarizer<load-store>,instcombine)",
             processor.machine.get());
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (auto* cast = dyn_cast<BitCastInst>(&instruction)) {
      expand_vector_cast(*cast);
    }
  }
  run_passes(*kernel.getParent(), "function(scalarizer<load-store>,early-cse,adce)", processor.machine.get());
}

void normalise(Module& module) {
  run_passes(module, "function(lower-switch,unreachableblockelim)", nullptr);
  // LLVM 22 loses a phi's value if one branch leads to two entries of an irreducible loop, so no branch may.
  const std::string make_reducible = any_of(module, is_irreducible) ? "break-crit-edges,fix-irreducible," : "";
  run_passes(module, "function(" + make_reducible + "loop-simplify,lcssa)", nullptr);
}

}  // namespace tandem::kernels::cpu
