#include "kernels/portable/sub_groups.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <functional>
#include <numeric>
#include <stdexcept>

#include "kernels/compile.pb.h"
#include "kernels/emit.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/rounds.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

/// No SYCL device reports a larger work-group.
constexpr std::uint64_t max_positions = 1024;

/// Local memory for one value from each work-item.
GlobalVariable* new_slots(Module& module, Type* value, const Specialisation& promises) {
  const auto& size = promises.group_size();
  const std::uint64_t positions =
      size.empty() ? max_positions : std::accumulate(size.begin(), size.end(), std::uint64_t{1}, std::multiplies());
  Type* type = ArrayType::get(value, alignTo(positions, max_sub_group_width));
  auto* slots = new GlobalVariable(module, type, false, GlobalValue::InternalLinkage, UndefValue::get(type), "shuffled",
                                   nullptr, GlobalValue::NotThreadLocal, address_space::local);
  slots->setAlignment(Align(sizeof(std::uint64_t)));
  return slots;
}

bool is_volatile_local_store(const Instruction& instruction) {
  if (!isa<StoreInst>(instruction) || !instruction.isVolatile() || instruction.isAtomic()) {
    return false;
  }
  // LLVM leaves the pointer of a volatile access generic.
  SmallVector<const Value*> objects;
  getUnderlyingObjects(getLoadStorePointerOperand(&instruction), objects, nullptr, /*MaxLookup=*/0);
  return any_of(
      objects, [](const Value* object) { return object->getType()->getPointerAddressSpace() == address_space::local; });
}

}  // namespace

std::optional<SubGroupCall> as_sub_group_call(const Value& value) {
  const std::optional<BuiltinCall> builtin = as_builtin_call(value);
  if (!builtin || !is_of_sub_group(builtin->builtin)) {
    return std::nullopt;
  }
  auto* call = const_cast<CallInst*>(cast<CallInst>(&value));
  const auto* width = dyn_cast<ConstantInt>(call->getArgOperand(1));
  if (width == nullptr || !width->getValue().isPowerOf2() || width->getZExtValue() > max_sub_group_width) {
    throw std::runtime_error("a sub-group's size must be a constant power of two, of at most 32");
  }
  SubGroupCall found{call, call->getArgOperand(0), static_cast<unsigned>(width->getZExtValue())};
  if (builtin->builtin != Builtin::sub_group_barrier) {
    found.value = call->getArgOperand(2);
    found.source = call->getArgOperand(3);
  }
  return found;
}

std::vector<SubGroupCall> sub_group_calls(const Function& kernel) {
  std::vector<SubGroupCall> calls;
  for (const Instruction& instruction : instructions(kernel)) {
    if (const std::optional<SubGroupCall> call = as_sub_group_call(instruction)) {
      if (calls.emplace_back(*call).width != calls.front().width) {
        throw std::runtime_error("a kernel's sub-groups must all have one size");
      }
    }
  }
  return calls;
}

bool counts_on_waves(const Function& code) {
  return any_of(instructions(code), [](const Instruction& instruction) {
    return is_volatile_local_store(instruction) || as_sub_group_call(instruction);
  });
}

void emulate_sub_groups(Function& kernel, const Specialisation& promises) {
  if (sub_group_calls(kernel).empty()) {
    return;
  }
  Module& module = *kernel.getParent();
  // With the group's size built in, fewer branches seem to differ between sub-groups.
  run_passes(module, "function(instcombine,simplifycfg)", nullptr);
  SmallDenseMap<Type*, GlobalVariable*> slots_by_type;
  SmallVector<CallInst*> barriers;
  // A shuffle's operand may be an earlier one, so each is looked at only when its turn comes.
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    const std::optional<SubGroupCall> call = as_sub_group_call(instruction);
    if (!call) {
      continue;
    }
    IRBuilder<> builder(&instruction);
    const auto meet = [&] { barriers.push_back(builder.CreateCall(&declare_builtin(module, Builtin::barrier))); };
    if (call->value != nullptr) {
      Type* type = call->value->getType();
      GlobalVariable*& slots = slots_by_type[type];
      if (slots == nullptr) {
        slots = new_slots(module, type, promises);
      }
      const auto slot = [&](Value* position) {
        return builder.CreateInBoundsGEP(type, slots, builder.CreateZExt(position, builder.getInt64Ty()));
      };
      builder.CreateStore(call->value, slot(call->position));
      meet();
      Value* first = builder.CreateAnd(call->position, ~(call->width - 1));
      instruction.replaceAllUsesWith(builder.CreateLoad(type, slot(builder.CreateAdd(first, call->source))));
    }
    meet();
    instruction.eraseFromParent();
  }
  allow_partial_barriers(kernel, barriers);
  run_passes(module, "globaldce", nullptr);
}

}  // namespace tandem::kernels
