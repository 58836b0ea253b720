#include "kernels/frontend/signature.hpp"

#include <fmt/format.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/JSON.h>

#include <stdexcept>

#include "kernels/portable/form.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::kernels {
namespace {

constexpr std::uint64_t max_argument_bytes = 64 << 10;

/// What clang recorded about an OpenCL kernel's parameter, or nothing for a SYCL kernel.
std::string parameter_text(const llvm::Argument& parameter, const char* kind) {
  const llvm::MDNode* list = parameter.getParent()->getMetadata(kind);
  if (list == nullptr || parameter.getArgNo() >= list->getNumOperands()) {
    return {};
  }
  const auto* text = llvm::dyn_cast_or_null<llvm::MDString>(list->getOperand(parameter.getArgNo()));
  return text == nullptr || !llvm::json::isUTF8(text->getString()) ? std::string() : text->getString().str();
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
    const std::string qualifiers = parameter_text(parameter, "kernel_arg_type_qual");
    const bool is_pipe = qualifiers.ends_with("pipe");
    described.set_type_qualifiers(is_pipe ? parameter_text(parameter, "kernel_arg_access_qual") + " pipe" : qualifiers);
  }
  signature.set_argument_bytes(end);
}

/// Three sizes, or none if the kernel lacks the attribute.
std::vector<std::uint32_t> sizes_in(const llvm::Function& kernel, const char* attribute) {
  std::vector<std::uint32_t> sizes;
  if (const llvm::MDNode* list = kernel.getMetadata(attribute)) {
    for (const llvm::MDOperand& operand : list->operands()) {
      if (const auto* size = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(operand)) {
        sizes.push_back(size->getLimitedValue(UINT32_MAX));
      }
    }
    sizes.resize(3, 1);
  }
  return sizes;
}

/// The type as OpenCL C spells it, or nothing. The hint is a value of the type, and whether that is signed.
std::string vector_type_hint(const llvm::Function& kernel) {
  const llvm::MDNode* hint = kernel.getMetadata("vec_type_hint");
  if (hint == nullptr || hint->getNumOperands() != 2) {
    return {};
  }
  const auto* example = llvm::mdconst::dyn_extract_or_null<llvm::Constant>(hint->getOperand(0));
  const auto* is_signed = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(hint->getOperand(1));
  if (example == nullptr || is_signed == nullptr) {
    return {};
  }
  const llvm::Type* type = example->getType();
  const unsigned bits = type->getScalarSizeInBits();
  const char* real = bits == 16 ? "half" : bits == 32 ? "float" : "double";
  const char* integer = bits == 8 ? "char" : bits == 16 ? "short" : bits == 32 ? "int" : "long";
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  const std::string width = vector != nullptr ? std::to_string(vector->getNumElements()) : "";
  return type->isFPOrFPVectorTy() ? real + width : (is_signed->isZero() ? "u" : "") + (integer + width);
}

std::string attributes_of(const llvm::Function& kernel) {
  std::vector<std::string> attributes;
  for (const char* attribute : {"reqd_work_group_size", "work_group_size_hint"}) {
    if (const std::vector<std::uint32_t> sizes = sizes_in(kernel, attribute); !sizes.empty()) {
      attributes.push_back(fmt::format("{}({})", attribute, fmt::join(sizes, ",")));
    }
  }
  if (const std::string type = vector_type_hint(kernel); !type.empty()) {
    attributes.push_back(fmt::format("vec_type_hint({})", type));
  }
  return fmt::format("{}", fmt::join(attributes, " "));
}

}  // namespace

v1::KernelSignature signature_of(const llvm::Function& kernel) {
  if (!llvm::json::isUTF8(kernel.getName())) {
    throw std::runtime_error(fmt::format("the name of kernel '{}' is not UTF-8", kernel.getName().str()));
  }
  v1::KernelSignature signature;
  signature.set_name(kernel.getName().str());
  describe_parameters(kernel, signature);
  for (const std::uint32_t size : sizes_in(kernel, "reqd_work_group_size")) {
    signature.add_required_group_size(size);
  }
  signature.set_attributes(attributes_of(kernel));
  return signature;
}

llvm::Type* stored_type(const llvm::Argument& parameter) {
  return parameter.hasByValAttr() ? parameter.getParamByValType() : parameter.getType();
}

llvm::Align stored_alignment(const llvm::Argument& parameter) {
  const llvm::Align natural = parameter.getParent()->getDataLayout().getABITypeAlign(stored_type(parameter));
  return parameter.hasByValAttr() ? parameter.getParamAlign().value_or(natural) : natural;
}

}  // namespace tandem::kernels
