#include "kernels/spirv/legalise.hpp"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/CodeGen/AtomicExpandUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/LowerMemIntrinsics.h>

#include <stdexcept>

#include "kernels/emit.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/spirv/integers.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

template <typename Kind>
SmallVector<Kind*> all_in(Function& kernel) {
  SmallVector<Kind*> found;
  for (Instruction& instruction : instructions(kernel)) {
    if (auto* match = dyn_cast<Kind>(&instruction)) {
      found.push_back(match);
    }
  }
  return found;
}

void replace(Instruction& instruction, Value* value) {
  instruction.replaceAllUsesWith(value);
  instruction.eraseFromParent();
}

void expand_block_operations(Function& kernel) {
  const TargetTransformInfo target(kernel.getDataLayout());
  for (MemIntrinsic* call : all_in<MemIntrinsic>(kernel)) {
    if (auto* copy = dyn_cast<MemCpyInst>(call)) {
      expandMemCpyAsLoop(copy, target);
    } else if (auto* fill = dyn_cast<MemSetInst>(call)) {
      expandMemSetAsLoop(fill);
    } else if (!expandMemMoveAsLoop(cast<MemMoveInst>(call), target)) {
      continue;
    }
    call->eraseFromParent();
  }
}

/// Between a scalar and a vector, by shifts.
void expand_bit_cast(BitCastInst& cast) {
  auto* from = dyn_cast<FixedVectorType>(cast.getSrcTy());
  auto* to = dyn_cast<FixedVectorType>(cast.getDestTy());
  if (from == nullptr && to == nullptr) {
    return;
  }
  IRBuilder<> builder(&cast);
  Type* whole = builder.getIntNTy(cast.getType()->getPrimitiveSizeInBits());
  Value* bits = from != nullptr ? Constant::getNullValue(whole) : builder.CreateBitCast(cast.getOperand(0), whole);
  for (unsigned lane = 0; from != nullptr && lane < from->getNumElements(); ++lane) {
    const unsigned width = from->getScalarSizeInBits();
    Value* element = builder.CreateFreeze(builder.CreateExtractElement(cast.getOperand(0), lane));
    element = builder.CreateZExt(builder.CreateBitCast(element, builder.getIntNTy(width)), whole);
    bits = builder.CreateOr(bits, builder.CreateShl(element, std::uint64_t{lane} * width));
  }
  Value* result = to != nullptr ? PoisonValue::get(to) : builder.CreateBitCast(bits, cast.getType());
  for (unsigned lane = 0; to != nullptr && lane < to->getNumElements(); ++lane) {
    const unsigned width = to->getScalarSizeInBits();
    Value* element =
        builder.CreateTrunc(builder.CreateLShr(bits, std::uint64_t{lane} * width), builder.getIntNTy(width));
    result = builder.CreateInsertElement(result, builder.CreateBitCast(element, to->getElementType()), lane);
  }
  replace(cast, result);
}

void emit_swap(IRBuilderBase& builder, Value* address, Value* expected, Value* desired, Align alignment,
               AtomicOrdering order, SyncScope::ID scope, Value*& succeeded, Value*& found, Instruction* /*original*/) {
  Type* bits = builder.getIntNTy(desired->getType()->getPrimitiveSizeInBits());
  Value* pair =
      builder.CreateAtomicCmpXchg(address, builder.CreateBitCast(expected, bits), builder.CreateBitCast(desired, bits),
                                  alignment, order, AtomicCmpXchgInst::getStrongestFailureOrdering(order), scope);
  succeeded = builder.CreateExtractValue(pair, 1);
  found = builder.CreateBitCast(builder.CreateExtractValue(pair, 0), desired->getType());
}

/// The back end makes plain accesses of atomic loads and stores.
template <typename Access>
void fence_accesses(Function& kernel) {
  for (Access* access : all_in<Access>(kernel)) {
    if (isStrongerThanMonotonic(access->getOrdering())) {
      for (Instruction* place : {static_cast<Instruction*>(access), access->getNextNode()}) {
        IRBuilder<>(place).CreateFence(AtomicOrdering::AcquireRelease, access->getSyncScopeID());
      }
    }
    access->setVolatile(access->isVolatile() || access->isAtomic());
    access->setAtomic(AtomicOrdering::NotAtomic);
  }
}

void simplify_atomics(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    // No driver promises more of a buffer.
    if (getAtomicSyncScopeID(&instruction) == SyncScope::System) {
      setAtomicSyncScopeID(&instruction, kernel.getContext().getOrInsertSyncScopeID("device"));
    }
  }
  for (AtomicRMWInst* update : all_in<AtomicRMWInst>(kernel)) {
    if (update->getOperation() == AtomicRMWInst::Nand || update->getOperation() > AtomicRMWInst::UMin) {
      expandAtomicRMWToCmpXchg(update, emit_swap);
    }
  }
  fence_accesses<LoadInst>(kernel);
  fence_accesses<StoreInst>(kernel);
}

/// OpenCL's fmin and fmax ignore a NaN, and take either zero.
void simplify_extremes(Function& kernel) {
  for (IntrinsicInst* call : all_in<IntrinsicInst>(kernel)) {
    const Intrinsic::ID id = call->getIntrinsicID();
    const bool least = id == Intrinsic::minimum || id == Intrinsic::minimumnum;
    if (!least && id != Intrinsic::maximum && id != Intrinsic::maximumnum) {
      continue;
    }
    IRBuilder<> builder(call);
    Value* left = call->getArgOperand(0);
    Value* right = call->getArgOperand(1);
    Value* result = builder.CreateBinaryIntrinsic(least ? Intrinsic::minnum : Intrinsic::maxnum, left, right);
    if (id == Intrinsic::minimum || id == Intrinsic::maximum) {
      result = builder.CreateSelect(builder.CreateFCmpUNO(left, right), builder.CreateFAdd(left, right), result);
    }
    replace(*call, result);
  }
}

void drop_hints(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    instruction.dropPoisonGeneratingAnnotations();
    instruction.dropUnknownNonDebugMetadata();
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction);
        call != nullptr && call->getType()->isVoidTy() &&
        (call->isAssumeLikeIntrinsic() || call->getIntrinsicID() == Intrinsic::prefetch)) {
      instruction.eraseFromParent();
    } else if (isa<FreezeInst>(instruction)) {
      Value* value = instruction.getOperand(0);
      replace(instruction, isa<UndefValue>(value) ? Constant::getNullValue(value->getType()) : value);
    }
  }
}

bool holds_pointers(const Type* type) { return type->isPointerTy() || any_of(type->subtypes(), holds_pointers); }

bool is_private_or_local(unsigned space) {
  return space == address_space::private_memory || space == address_space::local;
}

/// In Mesa, private and local memory begin at address 0.
void settle_null_tests(Function& kernel) {
  for (ICmpInst* test : all_in<ICmpInst>(kernel)) {
    const Value* right = test->getOperand(1);
    if (!isa<ConstantPointerNull>(right->stripPointerCasts()) ||
        !is_private_or_local(right->getType()->getPointerAddressSpace())) {
      continue;
    }
    SmallVector<const Value*> objects;
    getUnderlyingObjects(test->getOperand(0), objects, nullptr, /*MaxLookup=*/0);
    if (!test->isEquality() || !all_of(objects, IsaPred<AllocaInst, GlobalVariable, Argument>)) {
      throw std::runtime_error("through an OpenCL driver, a pointer to private or local memory cannot be null");
    }
    replace(*test, ConstantInt::getBool(test->getType(), test->getPredicate() == CmpInst::ICMP_NE));
  }
}

/// The back end must guess what each pointer leads to, and cannot for one that has been through memory.
void keep_pointers_as_integers(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    IRBuilder<> builder(&instruction);
    if (auto* load = dyn_cast<LoadInst>(&instruction); load != nullptr && load->getType()->isPointerTy()) {
      Value* word = builder.CreateAlignedLoad(builder.getInt64Ty(), load->getPointerOperand(), load->getAlign(),
                                              load->isVolatile());
      replace(*load, builder.CreateIntToPtr(word, load->getType()));
    } else if (isa<StoreInst>(instruction) && instruction.getOperand(0)->getType()->isPointerTy()) {
      instruction.setOperand(0, builder.CreatePtrToInt(instruction.getOperand(0), builder.getInt64Ty()));
    } else if (isa<ICmpInst>(instruction) && instruction.getOperand(0)->getType()->isPointerTy()) {
      // Mesa cannot read the constant that the back end would make of a null pointer.
      for (Use& operand : instruction.operands()) {
        operand.set(builder.CreatePtrToInt(operand, builder.getInt64Ty()));
      }
    } else if (auto* step = dyn_cast<GetElementPtrInst>(&instruction);
               step != nullptr && holds_pointers(step->getSourceElementType())) {
      replace(*step, builder.CreatePtrAdd(step->getPointerOperand(),
                                          emitGEPOffset(&builder, kernel.getDataLayout(), step, true)));
    } else if (auto* variable = dyn_cast<AllocaInst>(&instruction);
               variable != nullptr && holds_pointers(variable->getAllocatedType())) {
      variable->setAllocatedType(
          ArrayType::get(builder.getInt64Ty(), divideCeil(*variable->getAllocationSize(kernel.getDataLayout()), 8)));
    }
  }
}

/// Has the loads through `pointer` go through its twin in the constant address space.
void load_as_constant(Instruction& pointer, Value& twin) {
  for (User* user : make_early_inc_range(pointer.users())) {
    if (isa<LoadInst>(user)) {
      user->setOperand(0, &twin);
    } else if (auto* step = dyn_cast<GetElementPtrInst>(user)) {
      const SmallVector<Value*> indices(step->indices());
      load_as_constant(
          *step, *GetElementPtrInst::Create(step->getSourceElementType(), &twin, indices, "", step->getIterator()));
    } else {
      throw std::runtime_error("through an OpenCL driver, a pointer into a constant table cannot mix with others");
    }
  }
  pointer.eraseFromParent();
}

/// SPIR-V casts nothing from the constant address space.
void settle_constant_tables(Function& kernel) {
  SmallVector<Constant*> variables;
  for (GlobalVariable& variable : kernel.getParent()->globals()) {
    if (variable.getAddressSpace() == address_space::constant && holds_pointers(variable.getValueType())) {
      throw std::runtime_error("through an OpenCL driver, a constant table cannot hold pointers");
    }
    variables.push_back(&variable);
  }
  convertUsersOfConstantsToInstructions(variables, &kernel);
  for (AddrSpaceCastInst* cast : all_in<AddrSpaceCastInst>(kernel)) {
    if (cast->getSrcAddressSpace() == address_space::constant) {
      load_as_constant(*cast, *cast->getPointerOperand());
    }
  }
}

bool is_only_accessed(const Value& pointer) {
  return all_of(pointer.users(), [&](const User* user) {
    if (isa<GetElementPtrInst>(user)) {
      return is_only_accessed(*user);
    }
    return isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(user);
  });
}

/// Mesa takes a generic pointer for a global one wherever it cannot see the cast that made it.
void require_evident_memory(Function& kernel) {
  for (const AddrSpaceCastInst* cast : all_in<AddrSpaceCastInst>(kernel)) {
    if (is_private_or_local(cast->getSrcAddressSpace()) && !is_only_accessed(*cast)) {
      throw std::runtime_error(
          "through an OpenCL driver, a pointer to private or local memory cannot be stored or mix with others");
    }
  }
}

}  // namespace

void legalise(Function& kernel) {
  Module& module = *kernel.getParent();
  expand_block_operations(kernel);
  simplify_atomics(kernel);
  run_passes(module, "function(expand-reductions,lower-switch,scalarizer<load-store>)", nullptr);
  for (BitCastInst* cast : all_in<BitCastInst>(kernel)) {
    expand_bit_cast(*cast);
  }
  run_passes(module, "function(scalarizer<load-store>,instsimplify,adce)", nullptr);
  drop_hints(kernel);
  simplify_extremes(kernel);
  expand_integer_intrinsics(kernel);
  run_passes(module, "function(instsimplify,adce)", nullptr);
  widen_odd_integers(kernel);
  settle_null_tests(kernel);
  keep_pointers_as_integers(kernel);
  run_passes(module, "function(adce),globaldce", nullptr);
  settle_constant_tables(kernel);
  require_evident_memory(kernel);
}

}  // namespace tandem::kernels
