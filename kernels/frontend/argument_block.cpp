#include "kernels/frontend/argument_block.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <optional>

#include "kernels/abi.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

std::optional<std::int64_t> constant_offset(const llvm::Value& pointer, const llvm::Value& base,
                                            const llvm::DataLayout& layout) {
  std::int64_t offset = 0;
  if (llvm::GetPointerBaseWithConstantOffset(&pointer, offset, layout) != &base) {
    return std::nullopt;
  }
  return offset;
}

/// The address whose bytes a store or a copy passes on unchanged, or null.
const llvm::Value* source_of(const llvm::Instruction& write) {
  if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&write)) {
    return copy->getRawSource();
  }
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(llvm::cast<llvm::StoreInst>(write).getValueOperand());
  return load == nullptr ? nullptr : load->getPointerOperand();
}

/// An alloca's uses. `derived` holds each pointer after the one that it is derived from.
struct Uses {
  std::vector<llvm::Instruction*> derived;
  std::vector<llvm::Use*> reads;
  std::vector<llvm::Use*> writes;
};

/// Nothing if the address is used for more than plain reading and writing.
std::optional<Uses> plain_uses(llvm::AllocaInst& alloca) {
  Uses uses{.derived = {&alloca}, .reads = {}, .writes = {}};
  for (std::size_t next = 0; next < uses.derived.size(); ++next) {
    for (llvm::Use& use : uses.derived[next]->uses()) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (user->isVolatile() || user->isAtomic()) {
        return std::nullopt;
      }
      if (llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst>(user)) {
        uses.derived.push_back(user);
      } else if (llvm::isa<llvm::LoadInst>(user)) {
        uses.reads.push_back(&use);
      } else if (llvm::isa<llvm::MemTransferInst>(user)) {
        (use.getOperandNo() == 0 ? uses.writes : uses.reads).push_back(&use);
      } else if (llvm::isa<llvm::StoreInst>(user) && use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex()) {
        uses.writes.push_back(&use);
      } else {
        return std::nullopt;
      }
    }
  }
  return uses;
}

/// Where in the argument block the alloca starts, if every write to it copies the matching bytes from there.
std::optional<std::int64_t> mirrored_offset(const llvm::AllocaInst& alloca, const Uses& uses) {
  const llvm::Argument& block = *alloca.getFunction()->getArg(0);
  const llvm::DataLayout& layout = alloca.getDataLayout();
  std::optional<std::int64_t> start;
  for (const llvm::Use* write : uses.writes) {
    const llvm::Value* source = source_of(*llvm::cast<llvm::Instruction>(write->getUser()));
    const auto from = source == nullptr ? std::nullopt : constant_offset(*source, block, layout);
    const auto to = constant_offset(*write->get(), alloca, layout);
    if (!from || !to || *from < *to || (start && *start != *from - *to)) {
      return std::nullopt;
    }
    start = *from - *to;
  }
  if (start && *start + alloca.getAllocationSize(layout)->getFixedValue() > block.getDereferenceableBytes()) {
    return std::nullopt;
  }
  return start;
}

void read_from_block(llvm::AllocaInst& alloca, const Uses& uses, std::int64_t start) {
  llvm::IRBuilder<> builder(&alloca);
  llvm::DenseMap<llvm::Value*, llvm::Value*> in_block;
  in_block[&alloca] = builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), alloca.getFunction()->getArg(0), start);
  for (llvm::Instruction* pointer : llvm::drop_begin(uses.derived)) {
    llvm::Value* address = in_block.at(pointer->getOperand(0));
    if (auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer)) {
      builder.SetInsertPoint(element);
      address = builder.CreateGEP(element->getSourceElementType(), address,
                                  llvm::to_vector_of<llvm::Value*>(element->indices()), "", element->getNoWrapFlags());
    }
    in_block[pointer] = address;
  }
  const llvm::Align greatest_alignment = llvm::commonAlignment(llvm::Align(block_alignment), start);
  for (llvm::Use* read : uses.reads) {
    llvm::Value* address = in_block.at(read->get());
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(read->getUser())) {
      read->set(address);
      load->setAlignment(std::min(load->getAlign(), greatest_alignment));
    } else {
      auto* copy = llvm::cast<llvm::MemTransferInst>(read->getUser());
      builder.SetInsertPoint(copy);
      builder.CreateMemCpy(copy->getRawDest(), copy->getDestAlign(), address,
                           std::min(copy->getSourceAlign().valueOrOne(), greatest_alignment), copy->getLength());
      copy->eraseFromParent();
    }
  }
  for (llvm::Use* write : uses.writes) {
    llvm::cast<llvm::Instruction>(write->getUser())->eraseFromParent();
  }
  for (llvm::Instruction* pointer : llvm::reverse(uses.derived)) {
    pointer->eraseFromParent();
  }
}

/// The load from the argument block that gives `instruction` its value, if that is a pointer not yet typed as global.
llvm::LoadInst* pointer_argument_behind(llvm::Instruction& instruction) {
  if (!instruction.getType()->isPointerTy()) {
    return nullptr;
  }
  const bool from_integer = llvm::isa<llvm::IntToPtrInst>(instruction);
  const unsigned space = instruction.getType()->getPointerAddressSpace();
  auto* load = llvm::dyn_cast<llvm::LoadInst>(from_integer ? instruction.getOperand(0) : &instruction);
  const bool may_be_global = space == address_space::generic || (from_integer && space == address_space::global);
  if (!may_be_global || load == nullptr || (from_integer && !load->getType()->isIntegerTy(64))) {
    return nullptr;
  }
  const llvm::Value* base = llvm::getUnderlyingObject(load->getPointerOperand(), /*MaxLookup=*/0);
  return base == instruction.getFunction()->getArg(0) ? load : nullptr;
}

}  // namespace

bool bypass_argument_copies(llvm::Function& kernel) {
  std::vector<llvm::AllocaInst*> allocas;
  for (llvm::Instruction& instruction : kernel.getEntryBlock()) {
    if (auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
      allocas.push_back(alloca);
    }
  }
  bool changed = false;
  for (llvm::AllocaInst* alloca : allocas) {
    const std::optional<Uses> uses = plain_uses(*alloca);
    if (const auto start = uses ? mirrored_offset(*alloca, *uses) : std::nullopt) {
      read_from_block(*alloca, *uses, *start);
      changed = true;
    }
  }
  return changed;
}

void load_arguments_as_global_pointers(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    if (llvm::LoadInst* load = pointer_argument_behind(instruction)) {
      llvm::IRBuilder<> builder(load);
      llvm::Value* global = builder.CreateAlignedLoad(builder.getPtrTy(address_space::global),
                                                      load->getPointerOperand(), load->getAlign());
      instruction.replaceAllUsesWith(builder.CreateAddrSpaceCast(global, instruction.getType()));
      instruction.eraseFromParent();
    }
  }
}

}  // namespace tandem::kernels
