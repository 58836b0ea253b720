#include "kernels/cpu/private_arrays.hpp"

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <optional>

#include "kernels/cpu/body.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

bool derives_pointer(const User* user) { return isa<GetElementPtrInst, AddrSpaceCastInst>(user); }

/// Every use of the array, or of a pointer into it, that does not merely derive another pointer.
SmallVector<Use*> final_uses(AllocaInst& array) {
  SmallVector<Use*> uses;
  SmallVector<Value*> pointers{&array};
  while (!pointers.empty()) {
    for (Use& use : pointers.pop_back_val()->uses()) {
      if (derives_pointer(use.getUser())) {
        pointers.push_back(use.getUser());
      } else {
        uses.push_back(&use);
      }
    }
  }
  return uses;
}

bool is_access(const Use& use) {
  return isa<LoadInst>(use.getUser()) ||
         (isa<StoreInst>(use.getUser()) && use.getOperandNo() == StoreInst::getPointerOperandIndex());
}

bool splits_into(const Use& use, std::uint64_t element_bytes) {
  const auto* copy = dyn_cast<MemIntrinsic>(use.getUser());
  if (copy == nullptr || isa<MemMoveInst>(copy) || !isa<ConstantInt>(copy->getLength())) {
    return false;
  }
  const std::uint64_t bytes = cast<ConstantInt>(copy->getLength())->getZExtValue();
  return bytes > 0 && bytes % element_bytes == 0 &&
         copy->getParamAlign(use.getOperandNo()).valueOrOne() >= element_bytes;
}

std::optional<std::uint64_t> common_element_bytes(AllocaInst& array) {
  const SmallVector<Use*> uses = final_uses(array);
  std::optional<std::uint64_t> common;
  for (const Use* use : uses) {
    if (is_access(*use)) {
      const std::uint64_t bytes = array.getDataLayout().getTypeStoreSize(getLoadStoreType(use->getUser()));
      if (bytes != common.value_or(bytes) || !isPowerOf2_64(bytes) || getLoadStoreAlignment(use->getUser()) < bytes ||
          array.getAlign() < bytes) {
        return std::nullopt;
      }
      common = bytes;
    }
  }
  const bool fits = common && all_of(uses, [&](Use* use) { return is_access(*use) || splits_into(*use, *common); });
  return fits ? common : std::nullopt;
}

void expand_to_loop(MemIntrinsic& copy, std::uint64_t element_bytes) {
  Builder builder(&copy);
  IntegerType* type = builder.getIntNTy(element_bytes * 8);
  const std::uint64_t count = cast<ConstantInt>(copy.getLength())->getZExtValue() / element_bytes;
  const auto [inside, index] = SplitBlockAndInsertSimpleForLoop(builder.getInt64(count), copy.getIterator());
  builder.SetInsertPoint(inside);
  Value* value = nullptr;
  if (auto* transfer = dyn_cast<MemTransferInst>(&copy)) {
    value = builder.CreateAlignedLoad(type, builder.CreateGEP(type, transfer->getRawSource(), index),
                                      commonAlignment(transfer->getSourceAlign().valueOrOne(), element_bytes));
  } else {
    value = emit_repeated_byte(builder, cast<MemSetInst>(copy).getValue(), type);
  }
  builder.CreateAlignedStore(value, builder.CreateGEP(type, copy.getRawDest(), index),
                             commonAlignment(copy.getDestAlign().valueOrOne(), element_bytes));
  copy.eraseFromParent();
}

void interleave_slots(AllocaInst& array, std::uint64_t offset, std::uint64_t element_bytes) {
  SmallSetVector<MemIntrinsic*, 4> copies;
  for (const Use* use : final_uses(array)) {
    if (!is_access(*use)) {
      copies.insert(cast<MemIntrinsic>(use->getUser()));
    }
  }
  for (MemIntrinsic* copy : copies) {
    expand_to_loop(*copy, element_bytes);
  }
  for (Use* use : final_uses(array)) {
    auto* access = cast<Instruction>(use->getUser());
    Builder builder(access);
    Value* position = builder.getInt64(offset);
    for (Value* pointer = use->get(); pointer != &array; pointer = cast<User>(pointer)->getOperand(0)) {
      if (auto* step = dyn_cast<GetElementPtrInst>(pointer)) {
        position = builder.CreateAdd(position, emitGEPOffset(&builder, array.getDataLayout(), step));
      }
    }
    use->set(slot_address(builder, position, element_bytes));
    setLoadStoreAlignment(access, Align(element_bytes));
  }
}

}  // namespace

Value* slot_address(Builder& builder, Value* offset, std::uint64_t element_bytes) {
  const Function& body = *builder.GetInsertBlock()->getParent();
  Value* array = builder.CreatePtrAdd(parameter(body, Parameter::slot_memory),
                                      builder.CreateMul(offset, parameter(body, Parameter::slot_count)));
  return builder.CreatePtrAdd(array,
                              builder.CreateMul(parameter(body, Parameter::slot), builder.getInt64(element_bytes)));
}

void place_private_arrays(Function& body, SlotMemory& memory, bool interleave) {
  SmallVector<AllocaInst*> arrays;
  for (Instruction& instruction : instructions(body)) {
    if (auto* array = dyn_cast<AllocaInst>(&instruction)) {
      arrays.push_back(array);
    }
  }
  for (AllocaInst* array : arrays) {
    const std::uint64_t bytes =
        alignTo(array->getAllocationSize(body.getDataLayout())->getFixedValue(), array->getAlign());
    const std::uint64_t offset = memory.reserve(bytes, array->getAlign().value());
    if (const auto element_bytes = interleave ? common_element_bytes(*array) : std::nullopt) {
      interleave_slots(*array, offset, *element_bytes);
    }
    Builder builder(array);
    array->replaceAllUsesWith(slot_address(builder, builder.getInt64(offset), bytes));
    array->eraseFromParent();
  }
}

}  // namespace tandem::kernels::cpu
