#include "kernels/gpu/address_spaces.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/AMDGPUAddrSpace.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <vector>

#include "kernels/gpu/arguments.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

/// Lets neighbouring elements move in one 128-bit access.
constexpr llvm::Align wide_access = llvm::Align::Constant<wide_access_bytes>();

/// `type`, with each pointer type in it replaced.
llvm::Type* map_pointers(llvm::Type* type, llvm::function_ref<llvm::Type*(llvm::PointerType*)> replace) {
  if (auto* pointer = llvm::dyn_cast<llvm::PointerType>(type)) {
    return replace(pointer);
  }
  llvm::SmallVector<llvm::Type*> parts;
  for (llvm::Type* part : type->subtypes()) {
    parts.push_back(map_pointers(part, replace));
  }
  if (llvm::equal(parts, type->subtypes())) {
    return type;
  }
  if (auto* array = llvm::dyn_cast<llvm::ArrayType>(type)) {
    return llvm::ArrayType::get(parts[0], array->getNumElements());
  }
  if (auto* vector = llvm::dyn_cast<llvm::VectorType>(type)) {
    return llvm::VectorType::get(parts[0], vector->getElementCount());
  }
  if (auto* function = llvm::dyn_cast<llvm::FunctionType>(type)) {
    return llvm::FunctionType::get(parts[0], llvm::ArrayRef(parts).drop_front(), function->isVarArg());
  }
  return llvm::StructType::get(type->getContext(), parts, llvm::cast<llvm::StructType>(type)->isPacked());
}

/// A type with the layout that `type` had in the portable form, although local pointers take only 32 bits on AMD GPUs.
llvm::Type* storage_type(llvm::Type* type, unsigned flat) {
  return map_pointers(type, [flat](llvm::PointerType* pointer) {
    return pointer->getAddressSpace() == address_space::local ? llvm::PointerType::get(pointer->getContext(), flat)
                                                              : pointer;
  });
}

class Retargeter final : public llvm::ValueMapTypeRemapper, public llvm::ValueMaterializer {
 public:
  explicit Retargeter(Vendor vendor) : vendor_(vendor), flat_(vendor == Vendor::opencl ? address_space::generic : 0) {}

  llvm::Function& run(llvm::Function& kernel) {
    llvm::Module& module = *kernel.getParent();
    std::vector<std::pair<llvm::GlobalVariable*, llvm::GlobalVariable*>> variables;
    for (llvm::GlobalVariable& variable : module.globals()) {
      variables.emplace_back(&variable, nullptr);
    }
    for (auto& [original, copy] : variables) {
      copy = declare_copy(*original);
    }
    for (auto& [original, copy] : variables) {
      const bool initialised = original->hasInitializer() && copy->getAddressSpace() != address_space::local;
      copy->setInitializer(initialised ? map(original->getInitializer())
                                       : llvm::PoisonValue::get(copy->getValueType()));
    }

    auto* result = llvm::Function::Create(llvm::cast<llvm::FunctionType>(remapType(kernel.getFunctionType())),
                                          llvm::GlobalValue::InternalLinkage, "", module);
    values_[kernel.getArg(0)] = result->getArg(0);
    llvm::SmallVector<llvm::ReturnInst*> returns;
    llvm::CloneFunctionInto(result, &kernel, values_, llvm::CloneFunctionChangeType::LocalChangesOnly, returns, "",
                            nullptr, this, this);
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*result))) {
      repair(instruction);
    }

    kernel.eraseFromParent();
    for (auto& [original, copy] : variables) {
      original->dropAllReferences();
    }
    for (auto& [original, copy] : variables) {
      original->removeDeadConstantUsers();
      original->eraseFromParent();
    }
    return *result;
  }

 private:
  llvm::Type* remapType(llvm::Type* type) override {
    return map_pointers(type, [this](llvm::PointerType* pointer) {
      const unsigned space = pointer->getAddressSpace();
      const bool kept = space == address_space::global || space == address_space::local;
      return kept ? pointer : llvm::PointerType::get(pointer->getContext(), flat_);
    });
  }

  llvm::Value* materialize(llvm::Value* value) override {
    if (auto* cast = llvm::dyn_cast<llvm::ConstantExpr>(value);
        cast != nullptr && cast->getOpcode() == llvm::Instruction::AddrSpaceCast) {
      return llvm::ConstantExpr::getPointerBitCastOrAddrSpaceCast(map(cast->getOperand(0)), remapType(cast->getType()));
    }
    // On AMD GPUs 0 is a valid local address, and a cast gives the local null pointer.
    if (auto* null = llvm::dyn_cast<llvm::ConstantPointerNull>(value);
        null != nullptr && vendor_ == Vendor::amd && null->getType()->getAddressSpace() == address_space::local) {
      return llvm::ConstantExpr::getAddrSpaceCast(
          llvm::ConstantPointerNull::get(llvm::PointerType::get(null->getContext(), flat_)), null->getType());
    }
    return nullptr;
  }

  llvm::Constant* map(llvm::Constant* constant) { return llvm::MapValue(constant, values_, llvm::RF_None, this, this); }

  llvm::GlobalVariable* declare_copy(llvm::GlobalVariable& original) {
    const bool local = original.getAddressSpace() == address_space::local;
    llvm::Type* type = remapType(original.getValueType());
    // Few OpenCL drivers have variables in global memory.
    const unsigned unchanging = vendor_ == Vendor::opencl ? address_space::constant : address_space::global;
    const unsigned space = original.isConstant() ? unchanging : address_space::global;
    auto* copy =
        new llvm::GlobalVariable(*original.getParent(), local ? storage_type(type, flat_) : type, original.isConstant(),
                                 llvm::GlobalValue::InternalLinkage, nullptr, "variable", nullptr,
                                 llvm::GlobalValue::NotThreadLocal, local ? address_space::local : space);
    copy->setAlignment(std::max(original.getPointerAlignment(original.getDataLayout()), wide_access));
    values_[&original] = llvm::ConstantExpr::getPointerBitCastOrAddrSpaceCast(copy, remapType(original.getType()));
    return copy;
  }

  /// Mends what changing the types alone leaves wrong.
  void repair(llvm::Instruction& instruction) {
    if (auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastInst>(&instruction)) {
      if (cast->getSrcTy() == cast->getDestTy()) {
        cast->replaceAllUsesWith(cast->getPointerOperand());
        cast->eraseFromParent();
      }
    } else if (auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
      step->setSourceElementType(storage_type(step->getSourceElementType(), flat_));
      step->setResultElementType(storage_type(step->getResultElementType(), flat_));
    } else if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
      variable->setAllocatedType(storage_type(variable->getAllocatedType(), flat_));
      if (vendor_ != Vendor::nvidia) {
        move(*variable, vendor_ == Vendor::amd ? llvm::AMDGPUAS::PRIVATE_ADDRESS : address_space::private_memory);
      }
    } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      redeclare_intrinsic(*call);
    }
  }

  static void move(llvm::AllocaInst& variable, unsigned space) {
    llvm::IRBuilder<> builder(&variable);
    llvm::AllocaInst* moved = builder.CreateAlloca(variable.getAllocatedType(), space, variable.getArraySize());
    moved->setAlignment(variable.getAlign());
    variable.replaceAllUsesWith(builder.CreateAddrSpaceCast(moved, variable.getType()));
    variable.eraseFromParent();
  }

  static void redeclare_intrinsic(llvm::CallInst& call) {
    const auto* callee = llvm::dyn_cast<llvm::Function>(call.getCalledOperand());
    if (callee == nullptr || !callee->isIntrinsic()) {
      return;
    }
    const llvm::Intrinsic::ID id = callee->getIntrinsicID();
    llvm::SmallVector<llvm::Type*> overloads;
    if (llvm::Intrinsic::getIntrinsicSignature(id, call.getFunctionType(), overloads)) {
      call.setCalledFunction(llvm::Intrinsic::getOrInsertDeclaration(call.getModule(), id, overloads));
    }
  }

  Vendor vendor_;
  unsigned flat_;
  llvm::ValueToValueMapTy values_;
};

}  // namespace

llvm::Function& retarget_address_spaces(llvm::Function& kernel, Vendor vendor) {
  return Retargeter(vendor).run(kernel);
}

}  // namespace tandem::kernels
