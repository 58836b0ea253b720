#include "kernels/cpu/prepare.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "kernels/cpu/building.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/unroll.hpp"
#include "kernels/emit.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr std::uint64_t max_expanded_copy_bytes = 64;
constexpr int max_loop_nest = 3;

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

}  // namespace

void simplify(Function& kernel, const Processor& processor) {
  run_passes(*kernel.getParent(),
             "function(instcombine,simplifycfg,correlated-propagation,"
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
  run_passes(module, "function(lower-switch,unreachableblockelim,fix-irreducible,loop-simplify,lcssa)", nullptr);
}

}  // namespace tandem::kernels::cpu
