#include "kernels/frontend/printing.hpp"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <stdexcept>

#include "kernels/compile.pb.h"
#include "kernels/frontend/call_graph.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/print_buffer.hpp"

namespace tandem::kernels {
namespace {

constexpr llvm::Align word_alignment = llvm::Align::Of<std::uint64_t>();

/// Marks the call to printf that reports an assertion.
constexpr const char* assertion_attribute = "tandem-assertion";

bool is_string(const llvm::GlobalVariable& variable) {
  const llvm::Type* type = variable.getValueType();
  while (type->isArrayTy()) {
    type = type->getArrayElementType();
  }
  return variable.isConstant() && variable.hasDefinitiveInitializer() && type->isIntegerTy(8);
}

class Lowering {
 public:
  Lowering(llvm::Function& kernel, KernelFacts& facts) : kernel_(kernel), facts_(facts), builder_(kernel.getContext()) {
    llvm::Argument* block = kernel.getArg(0);
    const std::uint64_t offset = llvm::alignTo(block->getDereferenceableBytes(), word_alignment);
    kernel.removeParamAttr(0, llvm::Attribute::Dereferenceable);
    kernel.addDereferenceableParamAttr(0, offset + sizeof(std::uint64_t));
    builder_.SetInsertPointPastAllocas(&kernel);
    buffer_ =
        builder_.CreateAlignedLoad(builder_.getPtrTy(address_space::global),
                                   builder_.CreateInBoundsPtrAdd(block, builder_.getInt64(offset)), word_alignment);
  }

  void lower(llvm::CallInst& call) {
    builder_.SetInsertPoint(&call);
    PrintCall& described = *facts_.add_print_calls();
    std::vector<llvm::Value*> record{builder_.getInt64(facts_.print_calls_size())};
    for (llvm::Value* argument : call.args()) {
      add_value(*argument, *described.add_values(), record);
    }
    llvm::Value* start = update_wanted_words(llvm::AtomicRMWInst::Add, record.size());
    llvm::Value* fits = builder_.CreateICmpULE(builder_.CreateAdd(start, builder_.getInt64(record.size())),
                                               builder_.getInt64(PrintBuffer::capacity));
    if (!call.use_empty()) {
      call.replaceAllUsesWith(builder_.CreateSExt(builder_.CreateNot(fits), call.getType()));
    }
    builder_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(fits, call.getIterator(), /*Unreachable=*/false));
    llvm::Value* words = builder_.CreateInBoundsPtrAdd(buffer_, builder_.getInt64(offsetof(PrintBuffer, words)));
    llvm::Value* place = builder_.CreateInBoundsGEP(builder_.getInt64Ty(), words, start);
    for (const auto [index, word] : llvm::enumerate(record)) {
      builder_.CreateAlignedStore(word, builder_.CreateConstInBoundsGEP1_64(word->getType(), place, index),
                                  word_alignment);
    }
    if (call.hasFnAttr(assertion_attribute)) {
      builder_.SetInsertPoint(&call);
      update_wanted_words(llvm::AtomicRMWInst::Or, PrintBuffer::assertion_failed);
    }
    call.eraseFromParent();
  }

 private:
  llvm::Value* update_wanted_words(llvm::AtomicRMWInst::BinOp operation, std::uint64_t operand) {
    return builder_.CreateAtomicRMW(operation, buffer_, builder_.getInt64(operand), word_alignment,
                                    llvm::AtomicOrdering::Monotonic,
                                    kernel_.getContext().getOrInsertSyncScopeID("device"));
  }

  void add_value(llvm::Value& value, PrintedValue& described, std::vector<llvm::Value*>& record) {
    llvm::Type* type = value.getType();
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
    described.set_elements(vector != nullptr ? vector->getNumElements() : 1);
    described.set_bits(type->isPointerTy() ? 64 : type->getScalarSizeInBits());
    if (described.bits() == 0 || described.bits() > 64) {
      throw std::runtime_error("printf takes only numbers, vectors and pointers");
    }
    if (type->isPointerTy()) {
      described.set_kind(PrintedValue::KIND_STRING);
      record.push_back(string_offset_or_address(value));
      return;
    }
    const bool is_real = type->isFPOrFPVectorTy();
    described.set_kind(is_real ? PrintedValue::KIND_REAL : PrintedValue::KIND_INTEGER);
    for (unsigned index = 0; index < described.elements(); ++index) {
      llvm::Value* element = vector != nullptr ? builder_.CreateExtractElement(&value, index) : &value;
      element = is_real ? builder_.CreateFPExt(element, builder_.getDoubleTy()) : element;
      record.push_back(builder_.CreateZExtOrBitCast(builder_.CreateFreeze(element), builder_.getInt64Ty()));
    }
  }

  /// A string that is picked at run time is recognised by its address.
  llvm::Value* string_offset_or_address(llvm::Value& pointer) {
    std::int64_t offset = 0;
    auto* base = llvm::dyn_cast<llvm::GlobalVariable>(
        llvm::GetPointerBaseWithConstantOffset(&pointer, offset, kernel_.getDataLayout()));
    if (base != nullptr && is_string(*base)) {
      return builder_.getInt64(offset_of(*base) + offset);
    }
    llvm::Value* address = builder_.CreatePtrToInt(&pointer, builder_.getInt64Ty());
    llvm::Value* result = address;
    for (llvm::GlobalVariable* string : possible_strings(pointer)) {
      llvm::Value* start = builder_.CreateAddrSpaceCast(string, pointer.getType());
      llvm::Value* inside = builder_.CreateSub(address, builder_.CreatePtrToInt(start, builder_.getInt64Ty()));
      result = builder_.CreateSelect(builder_.CreateICmpULT(inside, builder_.getInt64(size_of(*string))),
                                     builder_.CreateAdd(inside, builder_.getInt64(offset_of(*string))), result);
    }
    return result;
  }

  std::vector<llvm::GlobalVariable*> possible_strings(const llvm::Value& pointer) const {
    llvm::SmallVector<const llvm::Value*> objects;
    llvm::getUnderlyingObjects(&pointer, objects, nullptr, /*MaxLookup=*/0);
    const bool is_any = pointer.getType()->getPointerAddressSpace() == address_space::constant &&
                        !llvm::all_of(objects, llvm::IsaPred<llvm::GlobalVariable>);
    std::vector<llvm::GlobalVariable*> strings;
    for (llvm::GlobalVariable& variable : kernel_.getParent()->globals()) {
      if (is_string(variable) && (is_any || llvm::is_contained(objects, &variable))) {
        strings.push_back(&variable);
      }
    }
    return strings;
  }

  [[nodiscard]] std::uint64_t size_of(const llvm::GlobalVariable& string) const {
    return kernel_.getDataLayout().getTypeAllocSize(string.getValueType());
  }

  std::uint64_t offset_of(const llvm::GlobalVariable& string) {
    std::string& table = *facts_.mutable_print_strings();
    const auto [entry, is_new] = offsets_.try_emplace(&string, table.size());
    if (is_new) {
      if (const auto* text =
              llvm::dyn_cast_or_null<llvm::ConstantDataArray>(llvm::ReadByteArrayFromGlobal(&string, 0))) {
        table += text->getRawDataValues();
      }
      table.resize(entry->second + size_of(string) + 1);
    }
    return entry->second;
  }

  llvm::Function& kernel_;
  KernelFacts& facts_;
  llvm::IRBuilder<> builder_;
  llvm::Value* buffer_;
  llvm::DenseMap<const llvm::GlobalVariable*, std::uint64_t> offsets_;
};

}  // namespace

void print_assertions(llvm::Function& kernel) {
  llvm::Module& module = *kernel.getParent();
  for (llvm::CallInst* failure : calls_to(kernel, "__assert_fail")) {
    llvm::Instruction* end = failure->getNextNode();
    if (failure->arg_size() != 4 || !failure->use_empty() || !llvm::isa<llvm::UnreachableInst>(end)) {
      continue;
    }
    llvm::IRBuilder<> builder(failure);
    // glibc's arguments are the expression, the file, the line and the function.
    std::vector<llvm::Value*> values{builder.CreateGlobalString(assertion_format, "", address_space::constant),
                                     failure->getArgOperand(1), failure->getArgOperand(2), failure->getArgOperand(0)};
    for (const unsigned dimension : {2, 1, 0}) {
      values.push_back(builder.CreateCall(&declare_builtin(module, Builtin::global_id), builder.getInt32(dimension)));
    }
    auto* type = llvm::FunctionType::get(builder.getInt32Ty(), {}, /*isVarArg=*/true);
    builder.CreateCall(module.getOrInsertFunction(printf_name, type), values)
        ->addFnAttr(llvm::Attribute::get(kernel.getContext(), assertion_attribute));
    builder.CreateRetVoid();
    failure->eraseFromParent();
    end->eraseFromParent();
  }
}

void lower_printf(llvm::Function& kernel, KernelFacts& facts) {
  const std::vector<llvm::CallInst*> calls = calls_to(kernel, printf_name);
  if (calls.empty()) {
    return;
  }
  Lowering lowering(kernel, facts);
  for (llvm::CallInst* call : calls) {
    lowering.lower(*call);
  }
}

}  // namespace tandem::kernels
