#include "kernels/frontend/entry_point.hpp"

#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/abi.hpp"
#include "kernels/portable/form.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::kernels {
namespace {

constexpr std::uint64_t max_argument_bytes = 64 << 10;
constexpr const char* pointers_metadata = "tandem.pointers";

/// What clang recorded about an OpenCL kernel's parameter, or nothing for a SYCL kernel.
std::string parameter_text(const llvm::Argument& parameter, const char* kind) {
  const llvm::MDNode* list = parameter.getParent()->getMetadata(kind);
  if (list == nullptr || parameter.getArgNo() >= list->getNumOperands()) {
    return {};
  }
  const auto* text = llvm::dyn_cast_or_null<llvm::MDString>(list->getOperand(parameter.getArgNo()));
  return text == nullptr ? std::string() : text->getString().str();
}

v1::ParameterKind kind_of(const llvm::Argument& parameter) {
  const llvm::Type* type = parameter.getType();
  if (parameter.hasByValAttr() || type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy()) {
    return v1::PARAMETER_KIND_VALUE;
  }
  switch (type->isPointerTy() ? type->getPointerAddressSpace() : address_space::private_memory) {
    case address_space::global:
      return v1::PARAMETER_KIND_GLOBAL_POINTER;
    case address_space::constant:
      return v1::PARAMETER_KIND_CONSTANT_POINTER;
    case address_space::local:
      return v1::PARAMETER_KIND_LOCAL_POINTER;
    default:
      throw std::runtime_error(fmt::format("parameter {} of kernel '{}' has the type '{}', which is not supported",
                                           parameter.getArgNo(), parameter.getParent()->getName().str(),
                                           parameter_text(parameter, "kernel_arg_type")));
  }
}

llvm::Type* stored_type(const llvm::Argument& parameter) {
  return parameter.hasByValAttr() ? parameter.getParamByValType() : parameter.getType();
}

llvm::Align stored_alignment(const llvm::Argument& parameter) {
  const llvm::Align natural = parameter.getParent()->getDataLayout().getABITypeAlign(stored_type(parameter));
  return parameter.hasByValAttr() ? parameter.getParamAlign().value_or(natural) : natural;
}

void describe_parameters(const llvm::Function& kernel, v1::KernelSignature& signature) {
  std::uint64_t end = 0;
  for (const llvm::Argument& parameter : kernel.args()) {
    v1::Parameter& described = *signature.add_parameters();
    described.set_kind(kind_of(parameter));
    const std::uint64_t offset = llvm::alignTo(end, stored_alignment(parameter));
    const std::uint64_t bytes = kernel.getDataLayout().getTypeAllocSize(stored_type(parameter));
    end = llvm::SaturatingAdd(offset, bytes);
    if (end > max_argument_bytes) {
      throw std::runtime_error(fmt::format("the arguments of kernel '{}' take more than the limit of {} bytes",
                                           kernel.getName().str(), max_argument_bytes));
    }
    described.set_offset(offset);
    described.set_bytes(bytes);
    described.set_name(parameter_text(parameter, "kernel_arg_name"));
    described.set_type_name(parameter_text(parameter, "kernel_arg_type"));
    described.set_type_qualifiers(parameter_text(parameter, "kernel_arg_type_qual"));
  }
  signature.set_argument_bytes(end);
}

void describe_required_group_size(const llvm::Function& kernel, v1::KernelSignature& signature) {
  if (const llvm::MDNode* sizes = kernel.getMetadata("reqd_work_group_size")) {
    for (const llvm::MDOperand& operand : sizes->operands()) {
      if (const auto* size = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(operand)) {
        signature.add_required_group_size(size->getLimitedValue());
      }
    }
    signature.mutable_required_group_size()->Resize(3, 1);
  }
}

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

llvm::Function& add_entry_point(llvm::Function& kernel, v1::KernelSignature& signature) {
  signature.set_name(kernel.getName().str());
  describe_parameters(kernel, signature);
  describe_required_group_size(kernel, signature);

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
