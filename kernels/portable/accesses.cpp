#include "kernels/portable/accesses.hpp"

#include <llvm/Analysis/MemoryLocation.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Operator.h>

#include <algorithm>
#include <map>

#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

class OriginFinder {
 public:
  explicit OriginFinder(llvm::Function& kernel) {
    for (const auto& [load, offset] : argument_loads(kernel)) {
      argument_offsets_[load] = offset;
    }
  }

  const Origins& origins(const llvm::Value* pointer) {
    const llvm::Value* base = llvm::getUnderlyingObject(pointer, unlimited_steps);
    const auto [entry, is_new] = known_.try_emplace(base);
    if (is_new) {
      llvm::SmallVector<const llvm::Value*> objects;
      llvm::getUnderlyingObjects(base, objects, nullptr, unlimited_steps);
      for (const llvm::Value* object : objects) {
        add_object(*object, entry->second);
      }
    }
    return entry->second;
  }

 private:
  static constexpr unsigned unlimited_steps = 0;

  void add_object(const llvm::Value& object, Origins& origins) const {
    if (llvm::isa<llvm::ConstantPointerNull, llvm::UndefValue>(object)) {
      return;
    }
    const unsigned space = object.getType()->getPointerAddressSpace();
    if (space == address_space::private_memory || space == address_space::local ||
        llvm::isa<llvm::GlobalVariable, llvm::Argument>(object)) {
      origins.own_memory = true;
      origins.argument_block |= llvm::isa<llvm::Argument>(object);
    } else if (const auto argument = argument_offsets_.find(&object); argument != argument_offsets_.end()) {
      origins.arguments.insert(argument->second);
    } else {
      origins.unknown = true;
    }
  }

  llvm::DenseMap<const llvm::Value*, std::uint64_t> argument_offsets_;
  std::map<const llvm::Value*, Origins> known_;
};

void append_metadata(llvm::Instruction& instruction, unsigned kind, llvm::ArrayRef<llvm::Metadata*> scopes) {
  instruction.setMetadata(kind, llvm::MDNode::concatenate(instruction.getMetadata(kind),
                                                          llvm::MDNode::get(instruction.getContext(), scopes)));
}

}  // namespace

std::vector<MemoryAccess> memory_accesses(llvm::Function& kernel) {
  OriginFinder finder(kernel);
  std::vector<MemoryAccess> accesses;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    const auto add = [&](llvm::Value* pointer, bool reads, bool writes) {
      accesses.push_back({&instruction, pointer, reads, writes, finder.origins(pointer)});
    };
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
      add(load->getPointerOperand(), true, false);
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      add(store->getPointerOperand(), false, true);
    } else if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) {
      add(instruction.getOperand(0), true, true);
    } else if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction); call && call->mayReadOrWriteMemory()) {
      for (const llvm::Use& argument : call->args()) {
        if (argument->getType()->isPtrOrPtrVectorTy()) {
          const unsigned index = argument.getOperandNo();
          add(argument, !call->onlyWritesMemory(index), !call->onlyReadsMemory(index));
        }
      }
    }
  }
  return accesses;
}

llvm::Value* access_length(const MemoryAccess& access) {
  if (const auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(access.instruction)) {
    return block->getLength()->getType()->getIntegerBitWidth() <= 64 ? block->getLength() : nullptr;
  }
  const auto location = llvm::MemoryLocation::getOrNone(access.instruction);
  if (!location || !location->Size.isPrecise() || location->Size.isScalable()) {
    return nullptr;
  }
  return llvm::ConstantInt::get(llvm::Type::getInt64Ty(access.instruction->getContext()), location->Size.getValue());
}

std::uint32_t element_bytes(const MemoryAccess& access) {
  const auto* length = llvm::dyn_cast_or_null<llvm::ConstantInt>(access_length(access));
  std::uint64_t bytes = length != nullptr ? length->getZExtValue() : 1;
  const llvm::Value* pointer = access.pointer->stripPointerCasts();
  // Unreachable code may go round in circles.
  for (int steps = 0; steps < 8 && llvm::isa<llvm::GEPOperator>(pointer); ++steps) {
    const auto* element = llvm::cast<llvm::GEPOperator>(pointer);
    if (element->hasIndices() && !llvm::isa<llvm::Constant>(element->getOperand(1)) &&
        !element->getSourceElementType()->isIntegerTy(8)) {
      bytes = access.instruction->getDataLayout().getTypeAllocSize(element->getSourceElementType());
    }
    pointer = element->getPointerOperand()->stripPointerCasts();
  }
  return std::clamp<std::uint64_t>(bytes, 1, UINT32_MAX);
}

void mark_independent(const std::vector<ConfinedAccess>& accesses) {
  if (accesses.empty()) {
    return;
  }
  llvm::MDBuilder builder(accesses.front().instruction->getContext());
  llvm::MDNode* domain = builder.createAnonymousAliasScopeDomain();
  std::map<std::string, llvm::MDNode*> scopes;
  for (const ConfinedAccess& access : accesses) {
    for (const std::string& part : access.parts) {
      if (!scopes.contains(part)) {
        scopes[part] = builder.createAnonymousAliasScope(domain, part);
      }
    }
  }
  if (scopes.size() < 2) {
    return;
  }
  for (const auto& [instruction, parts] : accesses) {
    llvm::SmallVector<llvm::Metadata*> inside;
    llvm::SmallVector<llvm::Metadata*> outside;
    for (const auto& [part, scope] : scopes) {
      (parts.contains(part) ? inside : outside).push_back(scope);
    }
    append_metadata(*instruction, llvm::LLVMContext::MD_alias_scope, inside);
    append_metadata(*instruction, llvm::LLVMContext::MD_noalias, outside);
  }
}

}  // namespace tandem::kernels
