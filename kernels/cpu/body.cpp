#include "kernels/cpu/body.hpp"

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

#include <stdexcept>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "kernels/cpu/building.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

FunctionType* body_type(LLVMContext& context) {
  SmallVector<Type*> types(static_cast<unsigned>(Parameter::count), Type::getInt64Ty(context));
  const auto pointer = [&](Parameter which, unsigned space) {
    types[static_cast<unsigned>(which)] = PointerType::get(context, space);
  };
  pointer(Parameter::arguments, address_space::constant);
  for (const Parameter which : {Parameter::local_variables, Parameter::local_bytes}) {
    pointer(which, address_space::local);
  }
  for (const Parameter which :
       {Parameter::geometry, Parameter::slot_memory, Parameter::uniforms_in, Parameter::uniforms_out}) {
    pointer(which, address_space::private_memory);
  }
  return FunctionType::get(Type::getVoidTy(context), types, false);
}

void bound_ids(Function& body, const Specialisation& promises) {
  const auto bound = [&](Parameter which, std::uint64_t end) {
    parameter(body, which)
        ->addAttr(Attribute::get(body.getContext(), Attribute::Range, ConstantRange(APInt(64, 0), APInt(64, end))));
  };
  for (int dimension = 0; dimension < 3; ++dimension) {
    std::uint64_t size = promises.small_ids() ? INT32_MAX : INT64_MAX;
    if (!promises.global_size().empty()) {
      size = promises.global_size(dimension);
    }
    if (promises.group_size().empty()) {
      bound(Parameter::id_0 + dimension, size);
    } else {
      bound(Parameter::id_0 + dimension, promises.group_size(dimension));
      bound(Parameter::group_0 + dimension, std::max<std::uint64_t>(size / promises.group_size(dimension), 1));
    }
  }
}

Value* lower_builtin(Builder& builder, Function& body, BuiltinCall call, const Specialisation& promises) {
  const auto dimension = static_cast<int>(call.dimension);
  const auto geometry = [&](std::size_t offset) {
    LoadInst* load =
        builder.CreateLoad(builder.getInt64Ty(),
                           builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), parameter(body, Parameter::geometry),
                                                              offset + dimension * sizeof(std::uint64_t)));
    load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(body.getContext(), {}));
    return load;
  };
  const auto other = [&](Builtin builtin) { return lower_builtin(builder, body, {builtin, call.dimension}, promises); };
  const auto unless_single = [&](Parameter which, bool single) -> Value* {
    return single ? static_cast<Value*>(builder.getInt64(0)) : parameter(body, which + dimension);
  };
  const bool in_groups = !promises.group_size().empty();
  switch (call.builtin) {
    case Builtin::global_id: {
      Value* id = parameter(body, Parameter::id_0 + dimension);
      if (in_groups) {
        id = builder.CreateNSWAdd(builder.CreateNSWMul(other(Builtin::group_id), other(Builtin::group_size)),
                                  other(Builtin::local_id));
      }
      return promises.small_ids() ? id : builder.CreateAdd(id, other(Builtin::global_offset));
    }
    case Builtin::global_size:
      return geometry(offsetof(Geometry, global_size));
    case Builtin::global_offset:
      return geometry(offsetof(Geometry, global_offset));
    case Builtin::dimensions:
      return builder.CreateTrunc(geometry(offsetof(Geometry, dimensions)), builder.getInt32Ty());
    case Builtin::local_memory:
      return parameter(body, Parameter::local_bytes);
    default:
      break;
  }
  if (!in_groups) {
    throw std::invalid_argument("the kernel observes groups, but no group size was given");
  }
  switch (call.builtin) {
    case Builtin::local_id:
      return unless_single(Parameter::id_0, promises.group_size(dimension) == 1);
    case Builtin::group_id:
      return parameter(body, Parameter::group_0 + dimension);
    case Builtin::group_size:
      return builder.getInt64(promises.group_size(dimension));
    case Builtin::group_count:
      return builder.CreateUDiv(other(Builtin::global_size), other(Builtin::group_size));
    default:
      return nullptr;
  }
}

std::uint64_t place_local_variables(Function& body) {
  Module& module = *body.getParent();
  std::uint64_t bytes = 0;
  for (GlobalVariable& variable : make_early_inc_range(module.globals())) {
    if (variable.getAddressSpace() != address_space::local) {
      continue;
    }
    convertUsersOfConstantsToInstructions(&variable);
    variable.removeDeadConstantUsers();
    bytes = alignTo(bytes, std::max(variable.getAlign().valueOrOne(), Align(64)));
    Builder builder(&*body.getEntryBlock().getFirstInsertionPt());
    variable.replaceAllUsesWith(
        builder.CreateInBoundsPtrAdd(parameter(body, Parameter::local_variables), builder.getInt64(bytes)));
    bytes += module.getDataLayout().getTypeAllocSize(variable.getValueType());
    variable.eraseFromParent();
  }
  return alignTo(bytes, block_alignment);
}

}  // namespace

Argument* parameter(const Function& body, Parameter which) { return body.getArg(static_cast<unsigned>(which)); }

Function* declare_like(Function& body, const char* name) {
  Function* function = Function::Create(body.getFunctionType(), Function::ExternalLinkage, name, body.getParent());
  function->setAttributes(body.getAttributes());
  return function;
}

std::uint64_t SlotMemory::reserve(std::uint64_t element_bytes, std::uint64_t alignment) {
  // Far beyond what a launch is granted, and small enough that no size derived from it overflows.
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 40;
  const std::uint64_t offset = alignTo(bytes_, alignment);
  if (element_bytes > most_bytes || offset > most_bytes) {
    throw std::runtime_error("the kernel's private arrays exceed 1 TiB for each work-item");
  }
  bytes_ = offset + element_bytes;
  return offset;
}

Body make_body(Function& kernel, const Specialisation& promises) {
  Function* body =
      Function::Create(body_type(kernel.getContext()), Function::ExternalLinkage, "body", kernel.getParent());
  body->addFnAttrs(AttrBuilder(kernel.getContext(), kernel.getAttributes().getFnAttrs()));
  body->addParamAttrs(0, AttrBuilder(kernel.getContext(), kernel.getAttributes().getParamAttrs(0)));
  body->splice(body->begin(), &kernel);
  kernel.getArg(0)->replaceAllUsesWith(parameter(*body, Parameter::arguments));
  kernel.eraseFromParent();

  bound_ids(*body, promises);
  for (Instruction& instruction : make_early_inc_range(instructions(*body))) {
    if (const auto call = as_builtin_call(instruction)) {
      Builder builder(&instruction);
      if (Value* value = lower_builtin(builder, *body, *call, promises)) {
        instruction.replaceAllUsesWith(value);
        instruction.eraseFromParent();
      }
    }
  }
  return {body, !promises.group_size().empty(), place_local_variables(*body)};
}

}  // namespace tandem::kernels::cpu
