#include "kernels/frontend/entry_point.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "kernels/abi.hpp"
#include "kernels/frontend/signature.hpp"
#include "kernels/portable/form.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::kernels {
namespace {

constexpr const char* pointers_metadata = "tandem.pointers";

void collect_pointer_offsets(llvm::Type* type, std::uint64_t offset, const llvm::DataLayout& layout,
                             std::vector<std::uint64_t>& offsets) {
  if (layout.getTypeAllocSize(type) < layout.getPointerSize()) {
    return;
  }
  if (type->isPointerTy() && type->getPointerAddressSpace() != address_space::local) {
    offsets.push_back(offset);
  } else if (auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
    for (const auto [index, field] : llvm::enumerate(record->elements())) {
      collect_pointer_offsets(field, offset + layout.getStructLayout(record)->getElementOffset(index), layout, offsets);
    }
  } else if (auto* array = llvm::dyn_cast<llvm::ArrayType>(type)) {
    const std::uint64_t stride = layout.getTypeAllocSize(array->getElementType());
    for (std::uint64_t index = 0; index < array->getNumElements(); ++index) {
      collect_pointer_offsets(array->getElementType(), offset + index * stride, layout, offsets);
    }
  }
}

llvm::Value* load_argument(llvm::IRBuilder<>& builder, const llvm::Argument& parameter, const v1::Parameter& place) {
  llvm::Function& entry_point = *builder.GetInsertBlock()->getParent();
  llvm::Value* address = builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), entry_point.getArg(0), place.offset());
  const llvm::Align alignment = llvm::commonAlignment(llvm::Align(block_alignment), place.offset());
  if (parameter.hasByValAttr()) {
    llvm::AllocaInst* copy = builder.CreateAlloca(stored_type(parameter));
    copy->setAlignment(stored_alignment(parameter));
    builder.CreateMemCpy(copy, copy->getAlign(), address, alignment, place.bytes());
    return builder.CreateAddrSpaceCast(copy, parameter.getType());
  }
  if (place.kind() == v1::PARAMETER_KIND_LOCAL_POINTER) {
    llvm::Value* start = builder.CreateCall(&declare_builtin(*entry_point.getParent(), Builtin::local_memory));
    return builder.CreateInBoundsPtrAdd(start, builder.CreateAlignedLoad(builder.getInt64Ty(), address, alignment));
  }
  return builder.CreateAlignedLoad(parameter.getType(), address, alignment);
}

}  // namespace

std::string entry_point_name(const std::string& kernel) { return "entry." + kernel; }

llvm::FunctionType* entry_point_type(llvm::LLVMContext& context) {
  return llvm::FunctionType::get(llvm::Type::getVoidTy(context),
                                 {llvm::PointerType::get(context, address_space::constant)}, false);
}

llvm::Function& add_entry_point(llvm::Function& kernel, const v1::KernelSignature& signature) {
  llvm::LLVMContext& context = kernel.getContext();
  auto* entry_point = llvm::Function::Create(entry_point_type(context), llvm::Function::ExternalLinkage,
                                             entry_point_name(signature.name()), kernel.getParent());
  entry_point->setDoesNotThrow();
  entry_point->setConvergent();
  entry_point->addParamAttrs(0, llvm::AttrBuilder(context)
                                    .addAttribute(llvm::Attribute::NoAlias)
                                    .addAttribute(llvm::Attribute::NoUndef)
                                    .addAttribute(llvm::Attribute::ReadOnly)
                                    .addAlignmentAttr(block_alignment)
                                    .addDereferenceableAttr(signature.argument_bytes()));

  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(context, "", entry_point));
  std::vector<llvm::Value*> arguments;
  std::vector<std::uint64_t> pointer_offsets;
  for (const auto [parameter, place] : llvm::zip_equal(kernel.args(), signature.parameters())) {
    arguments.push_back(load_argument(builder, parameter, place));
    collect_pointer_offsets(stored_type(parameter), place.offset(), kernel.getDataLayout(), pointer_offsets);
  }
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();

  std::vector<llvm::Metadata*> list;
  list.reserve(pointer_offsets.size());
  for (const std::uint64_t offset : pointer_offsets) {
    list.push_back(llvm::ConstantAsMetadata::get(builder.getInt64(offset)));
  }
  entry_point->setMetadata(pointers_metadata, llvm::MDNode::get(context, list));
  return *entry_point;
}

std::vector<std::uint64_t> declared_pointer_offsets(const llvm::Function& entry_point) {
  std::vector<std::uint64_t> offsets;
  if (const llvm::MDNode* list = entry_point.getMetadata(pointers_metadata)) {
    for (const llvm::MDOperand& offset : list->operands()) {
      offsets.push_back(llvm::mdconst::extract<llvm::ConstantInt>(offset)->getZExtValue());
    }
  }
  return offsets;
}

}  // namespace tandem::kernels
