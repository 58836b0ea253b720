#include "kernels/gpu/translation.hpp"

#include <llvm/ADT/DenseMap.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>
#include <vector>

#include "kernels/compile.pb.h"
#include "kernels/gpu/arguments.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

bool may_point_into_job(const llvm::Value& value) {
  if (!value.getType()->isPointerTy()) {
    return false;
  }
  const unsigned space = value.getType()->getPointerAddressSpace();
  return space != address_space::private_memory && space != address_space::local;
}

/// The operands through which the kernel reaches memory.
std::vector<llvm::Use*> dereferenced_operands(llvm::Function& kernel) {
  std::vector<llvm::Use*> operands;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    if (llvm::isa<llvm::LoadInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) {
      operands.push_back(&instruction.getOperandUse(0));
    } else if (llvm::isa<llvm::StoreInst>(instruction)) {
      operands.push_back(&instruction.getOperandUse(llvm::StoreInst::getPointerOperandIndex()));
    } else if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
               call != nullptr && call->mayReadOrWriteMemory() && !call->isAssumeLikeIntrinsic()) {
      for (llvm::Use& argument : call->args()) {
        operands.push_back(&argument);
      }
    }
  }
  return operands;
}

/// Defines `i64 (ptr table, i64 entries, i64 address)`, which gives an address's displacement, or 0. The number of
/// steps depends on the table alone, so work-items that run in lockstep stay together.
llvm::Function* define_search(llvm::Module& module) {
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type* word = builder.getInt64Ty();
  auto* search = llvm::Function::Create(
      llvm::FunctionType::get(word, {builder.getPtrTy(address_space::global), word, word}, false),
      llvm::GlobalValue::InternalLinkage, "search", module);
  llvm::Value* address = search->getArg(2);
  const auto field = [&](llvm::Value* index, std::size_t offset) {
    llvm::Value* place =
        builder.CreateAdd(builder.CreateMul(index, builder.getInt64(sizeof(TableEntry))), builder.getInt64(offset));
    llvm::LoadInst* load =
        builder.CreateAlignedLoad(word, builder.CreateInBoundsPtrAdd(search->getArg(0), place), llvm::Align(8));
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(module.getContext(), {}));
    return load;
  };
  auto* entry = llvm::BasicBlock::Create(module.getContext(), "", search);
  auto* halve = llvm::BasicBlock::Create(module.getContext(), "halve", search);
  auto* found = llvm::BasicBlock::Create(module.getContext(), "found", search);
  builder.SetInsertPoint(entry);
  builder.CreateBr(halve);

  builder.SetInsertPoint(halve);
  llvm::PHINode* first = builder.CreatePHI(word, 2);
  llvm::PHINode* count = builder.CreatePHI(word, 2);
  llvm::Value* half = builder.CreateLShr(count, 1);
  llvm::Value* middle = builder.CreateAdd(first, half);
  llvm::Value* above = builder.CreateICmpUGE(address, field(middle, offsetof(TableEntry, begin)));
  llvm::Value* candidate = builder.CreateSelect(above, middle, first);
  llvm::Value* remaining = builder.CreateSub(count, half);
  builder.CreateCondBr(builder.CreateICmpUGT(remaining, builder.getInt64(1)), halve, found);
  first->addIncoming(builder.getInt64(0), entry);
  first->addIncoming(candidate, halve);
  count->addIncoming(search->getArg(1), entry);
  count->addIncoming(remaining, halve);

  builder.SetInsertPoint(found);
  llvm::Value* begin = field(candidate, offsetof(TableEntry, begin));
  llvm::Value* bytes = builder.CreateSub(field(candidate, offsetof(TableEntry, end)), begin);
  llvm::Value* inside = builder.CreateICmpULT(builder.CreateSub(address, begin), bytes);
  builder.CreateRet(
      builder.CreateSelect(inside, field(candidate, offsetof(TableEntry, displacement)), builder.getInt64(0)));
  return search;
}

class Translator {
 public:
  Translator(llvm::Function& kernel, llvm::Function* search)
      : kernel_(kernel), builder_(kernel.getContext()), search_(search) {
    layout_.set_offset(llvm::alignTo(kernel.getParamDereferenceableBytes(0), sizeof(std::uint64_t)));
    for (const ArgumentLoad& argument : argument_loads(kernel)) {
      argument_offsets_[argument.load] = argument.offset;
    }
  }

  AddressTranslation run() && {
    for (llvm::Use* operand : dereferenced_operands(kernel_)) {
      operand->set(on_device(operand->get()));
    }
    while (!unfinished_phis_.empty()) {
      for (llvm::Use& incoming : unfinished_phis_.pop_back_val()->incoming_values()) {
        incoming.set(on_device(incoming.get()));
      }
    }
    inline_searches();
    kernel_.removeParamAttr(0, llvm::Attribute::Dereferenceable);
    kernel_.addDereferenceableParamAttr(0, end_of_block());
    return std::move(layout_);
  }

 private:
  /// The pointer to dereference in place of `pointer`, defined wherever that is.
  llvm::Value* on_device(llvm::Value* pointer) {
    if (!may_point_into_job(*pointer)) {
      return pointer;
    }
    if (llvm::Value* known = translated_.lookup(pointer)) {
      return known;
    }
    llvm::Value* result = translate(pointer);
    translated_[pointer] = result;
    return result;
  }

  llvm::Value* translate(llvm::Value* pointer) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(pointer);
    if (instruction == nullptr) {
      const bool stays = llvm::isa<llvm::ConstantPointerNull, llvm::UndefValue>(pointer) ||
                         llvm::isa<llvm::Argument, llvm::GlobalValue>(llvm::getUnderlyingObject(pointer));
      return stays ? pointer : look_up(pointer, start());
    }
    if (const auto argument = argument_offsets_.find(instruction); argument != argument_offsets_.end()) {
      if (llvm::Value* address = device_address_of_argument(argument->second)) {
        builder_.SetInsertPoint(instruction);
        return builder_.CreateAddrSpaceCast(address, pointer->getType());
      }
    }
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction)) {
      auto* copy = llvm::cast<llvm::PHINode>(phi->clone());
      copy->insertBefore(phi->getIterator());
      unfinished_phis_.push_back(copy);
      return copy;
    }
    return continues_chain(*instruction) ? rebase(*instruction)
                                         : look_up(pointer, *instruction->getInsertionPointAfterDef());
  }

  static bool continues_chain(const llvm::Instruction& instruction) {
    if (const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
      // An offset from null is how LLVM spells some casts from integers.
      return !llvm::isa<llvm::ConstantPointerNull>(step->getPointerOperand());
    }
    return llvm::isa<llvm::AddrSpaceCastInst, llvm::SelectInst, llvm::FreezeInst>(instruction);
  }

  llvm::Value* rebase(llvm::Instruction& step) {
    llvm::Instruction* copy = step.clone();
    for (llvm::Use& operand : copy->operands()) {
      operand.set(on_device(operand.get()));
    }
    if (copy->isIdenticalTo(&step)) {
      copy->deleteValue();
      return &step;
    }
    copy->insertBefore(step.getIterator());
    return copy;
  }

  /// Null once the block has no room for more.
  llvm::Value* device_address_of_argument(std::uint64_t offset) {
    if (!argument_addresses_.contains(offset)) {
      if (argument_addresses_.size() == max_translated_pointers) {
        return nullptr;
      }
      argument_addresses_[offset] = load_argument(builder_.getPtrTy(address_space::global), end_of_block());
      layout_.add_pointers(offset);
    }
    return argument_addresses_[offset];
  }

  llvm::Value* look_up(llvm::Value* pointer, llvm::BasicBlock::iterator place) {
    if (table_ == nullptr) {
      search_ = search_ != nullptr ? search_ : define_search(*kernel_.getParent());
      table_ =
          load_argument(builder_.getPtrTy(address_space::global), layout_.offset() + offsetof(TableReference, address));
      entries_ = load_argument(builder_.getInt64Ty(), layout_.offset() + offsetof(TableReference, entries));
      layout_.set_uses_table(true);
    }
    builder_.SetInsertPoint(place);
    llvm::Value* address = builder_.CreatePtrToInt(pointer, builder_.getInt64Ty());
    return builder_.CreatePtrAdd(pointer, builder_.CreateCall(search_, {table_, entries_, address}));
  }

  /// Splitting blocks has to wait until every phi is complete.
  void inline_searches() {
    if (search_ == nullptr || search_->isDeclaration()) {
      return;
    }
    while (!search_->use_empty()) {
      llvm::InlineFunctionInfo unused;
      llvm::InlineFunction(*llvm::cast<llvm::CallBase>(search_->user_back()), unused);
    }
    search_->eraseFromParent();
  }

  llvm::Value* load_argument(llvm::Type* type, std::uint64_t offset) {
    builder_.SetInsertPoint(kernel_.getEntryBlock().begin());
    llvm::Value* place = builder_.CreateInBoundsPtrAdd(kernel_.getArg(0), builder_.getInt64(offset));
    return builder_.CreateAlignedLoad(type, place, llvm::Align(8));
  }

  /// After the local variables and after what `load_argument` adds, but before any access.
  llvm::BasicBlock::iterator start() const { return first_instruction_->getIterator(); }

  std::uint64_t end_of_block() const {
    return layout_.offset() + sizeof(TableReference) + sizeof(std::uint64_t) * layout_.pointers_size();
  }

  llvm::Function& kernel_;
  llvm::Instruction* first_instruction_ = &*kernel_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  llvm::IRBuilder<> builder_;
  AddressTranslation layout_;
  llvm::DenseMap<const llvm::Value*, std::uint64_t> argument_offsets_;
  std::map<std::uint64_t, llvm::Value*> argument_addresses_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> translated_;
  llvm::SmallVector<llvm::PHINode*> unfinished_phis_;
  llvm::Function* search_;
  llvm::Value* table_ = nullptr;
  llvm::Value* entries_ = nullptr;
};

}  // namespace

AddressTranslation translate_addresses(llvm::Function& kernel, llvm::Function* search) {
  return Translator(kernel, search).run();
}

}  // namespace tandem::kernels
