#include "kernels/spirv/parameters.hpp"

#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

#include <map>
#include <stdexcept>

#include "kernels/compile.pb.h"
#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/entry.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

constexpr std::uint32_t word_bytes = sizeof(std::uint64_t);
constexpr std::uint32_t slice_words = sizeof(GpuSlice) / word_bytes;

Function& declare_pure(Module& module, Type* result, ArrayRef<Type*> parameters) {
  Function* function =
      Function::Create(FunctionType::get(result, parameters, false), GlobalValue::ExternalLinkage, "parameter", module);
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  function->setSpeculatable();
  return *function;
}

Type* word_type(Module& module) { return Type::getInt64Ty(module.getContext()); }
Type* buffer_type(Module& module) { return PointerType::get(module.getContext(), address_space::global); }

/// By the number that they ask for.
std::multimap<std::uint32_t, CallInst*> calls_of(Function& function) {
  std::multimap<std::uint32_t, CallInst*> calls;
  for (User* user : function.users()) {
    calls.emplace(cast<ConstantInt>(user->getOperand(0))->getZExtValue(), cast<CallInst>(user));
  }
  return calls;
}

Function& move_body(Function& from, ArrayRef<Type*> parameters) {
  Function* to = Function::Create(FunctionType::get(from.getReturnType(), parameters, false),
                                  GlobalValue::ExternalLinkage, "", from.getParent());
  to->takeName(&from);
  to->copyMetadata(&from, 0);
  to->setConvergent();
  to->splice(to->end(), &from);
  return *to;
}

}  // namespace

Parameters::Parameters(Module& module)
    : module_(module),
      search_(declare_pure(module, word_type(module), {buffer_type(module), word_type(module), word_type(module)})),
      buffer_(declare_pure(module, buffer_type(module), {word_type(module)})),
      word_(declare_pure(module, word_type(module), {word_type(module)})) {}

void Parameters::use_buffers(Function& kernel, const AddressTranslation& translation) {
  const std::uint32_t first_address = translation.offset() + sizeof(TableReference);
  block_words_ = first_address / word_bytes + translation.pointers_size();
  IRBuilder<> builder(module_.getContext());
  const auto buffer = [&](std::uint64_t number) { return builder.CreateCall(&buffer_, builder.getInt64(number)); };
  const auto word = [&](std::uint64_t offset) {
    return builder.CreateCall(&word_, builder.getInt64(offset / word_bytes));
  };

  for (const auto [load, offset] : argument_loads(kernel)) {
    if (offset >= first_address && offset < block_words_ * word_bytes && load->getType() == buffer_.getReturnType()) {
      builder.SetInsertPoint(load);
      load->replaceAllUsesWith(builder.CreatePtrAdd(buffer((offset - first_address) / word_bytes), word(offset)));
    }
  }
  for (User* user : make_early_inc_range(search_.users())) {
    auto* search = cast<CallInst>(user);
    builder.SetInsertPoint(search);
    Value* address = search->getArgOperand(2);
    Value* displacement = builder.getInt64(0);
    for (std::size_t index = 0; index < opencl_table_entries; ++index) {
      const std::uint64_t entry = (block_words_ + slice_words) * word_bytes + index * sizeof(TableEntry);
      Value* start = builder.CreatePtrToInt(buffer(translation.pointers_size() + index), builder.getInt64Ty());
      Value* inside = builder.CreateICmpUGE(address, word(entry + offsetof(TableEntry, begin)));
      inside = builder.CreateAnd(inside, builder.CreateICmpULT(address, word(entry + offsetof(TableEntry, end))));
      displacement = builder.CreateSelect(
          inside, builder.CreateAdd(start, word(entry + offsetof(TableEntry, displacement))), displacement);
    }
    search->replaceAllUsesWith(displacement);
    search->eraseFromParent();
  }
  search_.eraseFromParent();
}

Function& Parameters::use_words(Function& entry) {
  Function& replacement = move_body(entry, {});
  IRBuilder<> builder(&replacement.getEntryBlock(), replacement.getEntryBlock().begin());
  std::uint32_t next = 0;
  for (Argument& block : entry.args()) {
    const std::uint32_t count = block.getArgNo() == 0 ? block_words_ : slice_words;
    AllocaInst* copy = builder.CreateAlloca(ArrayType::get(builder.getInt64Ty(), count));
    copy->setAlignment(Align(block_alignment));
    for (std::uint32_t index = 0; index < count; ++index) {
      Value* place = builder.CreateConstInBoundsGEP1_32(builder.getInt64Ty(), copy, index);
      builder.CreateStore(builder.CreateCall(&word_, builder.getInt64(next++)), place);
    }
    block.replaceAllUsesWith(copy);
  }
  entry.eraseFromParent();
  return replacement;
}

Function& Parameters::declare_kernel(Function& entry, MachineCode& code) {
  std::vector<Type*> types;
  std::vector<std::pair<CallInst*, std::size_t>> positions;
  for (const auto& [source, numbers] :
       {std::pair(&buffer_, code.mutable_buffers()), std::pair(&word_, code.mutable_words())}) {
    for (const auto& [number, call] : calls_of(*source)) {
      if (numbers->empty() || *numbers->rbegin() != number) {
        numbers->Add(number);
        types.push_back(call->getType());
      }
      positions.emplace_back(call, types.size() - 1);
    }
  }
  GlobalVariable* local = module_.getNamedGlobal(launch_local_memory_name);
  if (local != nullptr) {
    types.push_back(local->getType());
  }
  if (constexpr std::size_t most = 255; types.size() > most) {
    throw std::runtime_error(fmt::format("it needs {} arguments, and SPIR-V allows {}", types.size(), most));
  }

  Function& kernel = move_body(entry, types);
  kernel.setCallingConv(CallingConv::SPIR_KERNEL);
  entry.eraseFromParent();
  for (const auto& [call, position] : positions) {
    call->replaceAllUsesWith(kernel.getArg(position));
    call->eraseFromParent();
  }
  buffer_.eraseFromParent();
  word_.eraseFromParent();
  if (local != nullptr) {
    convertUsersOfConstantsToInstructions(local);
    local->replaceAllUsesWith(kernel.getArg(types.size() - 1));
    local->eraseFromParent();
  }
  return kernel;
}

}  // namespace tandem::kernels
