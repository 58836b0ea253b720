#include "kernels/portable/checks.hpp"

#include <fmt/format.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <algorithm>
#include <array>

#include "kernels/check_table.hpp"
#include "kernels/compile.pb.h"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

constexpr Align word_alignment = Align::Of<std::uint64_t>();

bool is_in_library(const DILocation& location) {
  const StringRef file = location.getFilename();
  return file.contains("include/sycl/") || file.contains("include/c++/") || file.starts_with("/usr/include/");
}

/// The innermost line that the kernel's author wrote. An access that was merged from several lines has none, and then
/// takes that of its address.
std::string location_of(const MemoryAccess& access) {
  for (const Instruction* instruction : {access.instruction, dyn_cast<Instruction>(access.pointer)}) {
    const DILocation* location = instruction != nullptr ? instruction->getDebugLoc().get() : nullptr;
    while (location != nullptr && is_in_library(*location)) {
      location = location->getInlinedAt();
    }
    if (location != nullptr && location->getLine() != 0) {
      return fmt::format("{}:{}", sys::path::remove_leading_dotslash(location->getFilename()).str(),
                         location->getLine());
    }
  }
  return {};
}

const char* own_memory_name(const MemoryAccess& access) {
  switch (access.pointer->getType()->getPointerAddressSpace()) {
    case address_space::private_memory:
      return "a private array";
    case address_space::local:
      return "local memory";
    case address_space::generic:
      return "an array of its own";
    default:
      return "a constant table";
  }
}

/// What accompanies a pointer at run time, as in CheckFault.
struct Shadow {
  Value* pointer;
  Value* offset;
  Value* least;
  Value* end;
};
constexpr std::array shadow_fields{&Shadow::pointer, &Shadow::offset, &Shadow::least, &Shadow::end};

class Checker {
 public:
  Checker(Function& kernel, KernelFacts& facts) : kernel_(kernel), facts_(facts), builder_(kernel.getContext()) {
    for (const auto& [load, offset] : argument_loads(kernel)) {
      argument_offsets_[load] = offset;
    }
    builder_.SetInsertPointPastAllocas(&kernel);
    table_ = load(address_type(), kernel.getArg(0), word(facts.check_table_offset()));
    has_barriers_ = any_of(instructions(kernel), [](const Instruction& instruction) {
      const std::optional<BuiltinCall> call = as_builtin_call(instruction);
      return call && is_collective(call->builtin);
    });
  }

  void check(const std::vector<MemoryAccess>& accesses) {
    std::vector<std::pair<const MemoryAccess*, Shadow>> checked;
    for (const MemoryAccess& access : accesses) {
      if (!access.origins.argument_block && access_length(access) != nullptr) {
        checked.emplace_back(&access, shadow_of(access.pointer));
      }
    }
    for (const auto& [access, shadow] : checked) {
      check(*access, shadow);
    }
    // Last, since it gives loads new names, which `accesses` would not follow.
    for (const auto& [instruction, refusal] : skips_) {
      skip(*instruction, *refusal);
    }
  }

 private:
  Value* word(std::int64_t value) { return builder_.getInt64(value); }
  Type* address_type() { return builder_.getPtrTy(address_space::global); }
  Value* load(Type* type, Value* base, Value* offset) {
    return builder_.CreateAlignedLoad(type, builder_.CreatePtrAdd(base, offset), word_alignment);
  }
  Value* load_word(Value* base, std::size_t offset) {
    return load(builder_.getInt64Ty(), base, builder_.getInt64(offset));
  }
  Value* limits_in(std::size_t list, Value* index) {
    return builder_.CreatePtrAdd(load(address_type(), table_, builder_.getInt64(list)),
                                 builder_.CreateMul(index, word(sizeof(CheckLimits))));
  }

  Shadow shadow_of(Value* pointer) {
    if (const auto found = shadows_.find(pointer); found != shadows_.end()) {
      return found->second;
    }
    const Shadow shadow = derive_shadow(pointer);
    return shadows_[pointer] = shadow;
  }

  void move_past(Value* pointer) {
    if (auto* instruction = dyn_cast<Instruction>(pointer); instruction != nullptr && !isa<AllocaInst>(instruction)) {
      builder_.SetInsertPoint(*instruction->getInsertionPointAfterDef());
    }
  }

  Shadow derive_shadow(Value* pointer) {
    if (auto* element = dyn_cast<GEPOperator>(pointer)) {
      Shadow shadow = shadow_of(element->getPointerOperand());
      move_past(pointer);
      shadow.offset = builder_.CreateAdd(
          shadow.offset, emitGEPOffset(&builder_, kernel_.getDataLayout(), element, /*NoAssumptions=*/true));
      return shadow;
    }
    if (isa<AddrSpaceCastOperator, FreezeInst>(pointer)) {
      return shadow_of(cast<User>(pointer)->getOperand(0));
    }
    if (auto* selection = dyn_cast<SelectInst>(pointer)) {
      Shadow shadow = shadow_of(selection->getTrueValue());
      const Shadow otherwise = shadow_of(selection->getFalseValue());
      move_past(pointer);
      for (const auto field : shadow_fields) {
        shadow.*field = builder_.CreateSelect(selection->getCondition(), shadow.*field, otherwise.*field);
      }
      return shadow;
    }
    auto* phi = dyn_cast<PHINode>(pointer);
    return phi != nullptr ? merge_shadows(*phi) : root_shadow(pointer);
  }

  Shadow merge_shadows(PHINode& phi) {
    Shadow shadow{};
    for (const auto field : shadow_fields) {
      shadow.*field = PHINode::Create(builder_.getInt64Ty(), phi.getNumIncomingValues(), "", phi.getIterator());
    }
    shadows_[&phi] = shadow;
    for (const Use& incoming : phi.incoming_values()) {
      const Shadow arm = shadow_of(incoming.get());
      for (const auto field : shadow_fields) {
        cast<PHINode>(shadow.*field)->addIncoming(arm.*field, phi.getIncomingBlock(incoming));
      }
    }
    return shadow;
  }

  Shadow root_shadow(Value* pointer) {
    const DataLayout& layout = kernel_.getDataLayout();
    const auto own = [&](Value* bytes) { return Shadow{word(CheckFault::own_memory), word(0), word(0), bytes}; };
    move_past(pointer);
    if (auto* array = dyn_cast<AllocaInst>(pointer)) {
      return own(builder_.getInt64(array->getAllocationSize(layout).value_or(TypeSize::getFixed(INT64_MAX))));
    }
    if (auto* variable = dyn_cast<GlobalVariable>(pointer)) {
      return own(builder_.getInt64(layout.getTypeAllocSize(variable->getValueType())));
    }
    if (as_builtin_call(*pointer)) {
      return own(load_word(table_, offsetof(CheckTable, local_bytes)));
    }
    if (const auto place = argument_offsets_.find(pointer); place != argument_offsets_.end()) {
      const auto& pointers = facts_.pointers();
      if (const auto found = std::ranges::find(pointers, place->second, &PointerArgument::offset);
          found != pointers.end()) {
        Value* limits = limits_in(offsetof(CheckTable, pointers), word(found - pointers.begin()));
        return {word(found->offset()), word(0), load_word(limits, offsetof(CheckLimits, least)),
                load_word(limits, offsetof(CheckLimits, end))};
      }
    }
    return {word(CheckFault::unknown_origin), word(0), word(0), word(0)};
  }

  /// Whether the bytes at `address` overlap a gap. Leaves the builder just before `instruction` again.
  Value* touches_gap(Instruction& instruction, Value* address, Value* bytes) {
    Value* last = builder_.CreateSub(load_word(table_, offsetof(CheckTable, gap_count)), word(1));
    BasicBlock* before = instruction.getParent();
    BasicBlock* search = before->splitBasicBlock(&instruction);
    BasicBlock* after = search->splitBasicBlock(&instruction);
    search->getTerminator()->eraseFromParent();

    // A binary search for the first gap that ends after the address.
    builder_.SetInsertPoint(search);
    PHINode* low = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    PHINode* high = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    Value* middle = builder_.CreateLShr(builder_.CreateAdd(low, high), 1);
    Value* end = load_word(limits_in(offsetof(CheckTable, gaps), middle), offsetof(CheckLimits, end));
    Value* is_earlier = builder_.CreateICmpSLE(end, address);
    Value* next_low = builder_.CreateSelect(is_earlier, builder_.CreateAdd(middle, word(1)), low);
    Value* next_high = builder_.CreateSelect(is_earlier, high, middle);
    builder_.CreateCondBr(builder_.CreateICmpULT(next_low, next_high), search, after);
    low->addIncoming(word(0), before);
    low->addIncoming(next_low, search);
    high->addIncoming(last, before);
    high->addIncoming(next_high, search);

    builder_.SetInsertPoint(&instruction);
    Value* start = load_word(limits_in(offsetof(CheckTable, gaps), next_low), offsetof(CheckLimits, least));
    return builder_.CreateICmpSLT(start, builder_.CreateAdd(address, bytes));
  }

  void check(const MemoryAccess& access, Shadow shadow) {
    Instruction& instruction = *access.instruction;
    CheckedAccess& described = *facts_.add_checked_accesses();
    described.set_location(location_of(access));
    described.set_reads(access.reads);
    described.set_writes(access.writes);
    described.set_memory(own_memory_name(access));

    builder_.SetInsertPoint(&instruction);
    Value* bytes = builder_.CreateZExt(access_length(access), builder_.getInt64Ty());
    Value* room = builder_.CreateSub(shadow.end, shadow.offset);
    Value* strays =
        builder_.CreateOr({builder_.CreateICmpSLT(shadow.offset, shadow.least),
                           builder_.CreateICmpSGT(shadow.offset, shadow.end), builder_.CreateICmpUGT(bytes, room)});
    Value* is_unknown = builder_.CreateICmpEQ(shadow.pointer, word(CheckFault::unknown_origin));
    Value* unknown_strays = builder_.getFalse();
    if (access.origins.unknown) {
      Value* address = builder_.CreatePtrToInt(access.pointer, builder_.getInt64Ty());
      shadow.offset = builder_.CreateSelect(is_unknown, address, shadow.offset);
      unknown_strays = touches_gap(instruction, address, bytes);
    }
    strays = builder_.CreateSelect(is_unknown, unknown_strays, strays);
    strays = builder_.CreateAnd(builder_.CreateFreeze(strays), builder_.CreateIsNotNull(bytes));

    Instruction* refused = SplitBlockAndInsertIfThen(strays, instruction.getIterator(), /*Unreachable=*/!has_barriers_);
    builder_.SetInsertPoint(refused);
    report(shadow, bytes, element_bytes(access));
    if (has_barriers_) {
      skips_.emplace_back(&instruction, strays);
    } else {
      ReplaceInstWithInst(refused, ReturnInst::Create(kernel_.getContext()));
    }
  }

  /// Leaves the instruction out where `strays` holds, and gives zero in its place.
  void skip(Instruction& instruction, Value& strays) {
    BasicBlock* before = instruction.getParent();
    builder_.SetInsertPoint(&instruction);
    Instruction* allowed =
        SplitBlockAndInsertIfThen(builder_.CreateNot(&strays), instruction.getIterator(), /*Unreachable=*/false);
    if (!instruction.use_empty()) {
      PHINode* result = PHINode::Create(instruction.getType(), 2, "", instruction.getIterator());
      instruction.replaceAllUsesWith(result);
      result->addIncoming(&instruction, allowed->getParent());
      result->addIncoming(Constant::getNullValue(instruction.getType()), before);
    }
    instruction.moveBefore(allowed->getIterator());
  }

  void report(const Shadow& shadow, Value* bytes, std::uint32_t element) {
    Value* claim = builder_.CreateAtomicCmpXchg(table_, word(0), word(facts_.checked_accesses_size()), word_alignment,
                                                AtomicOrdering::Monotonic, AtomicOrdering::Monotonic);
    Value* is_first = builder_.CreateExtractValue(claim, 1);
    builder_.SetInsertPoint(SplitBlockAndInsertIfThen(is_first, builder_.GetInsertPoint(), /*Unreachable=*/false));
    const auto store = [&](std::size_t offset, Value* value) {
      builder_.CreateAlignedStore(value, builder_.CreatePtrAdd(table_, builder_.getInt64(offset)), word_alignment);
    };
    for (std::uint32_t dimension = 0; dimension < 3; ++dimension) {
      store(offsetof(CheckFault, global_id) + (dimension * sizeof(std::uint64_t)),
            builder_.CreateCall(&declare_builtin(*kernel_.getParent(), Builtin::global_id),
                                builder_.getInt32(dimension)));
    }
    store(offsetof(CheckFault, pointer), shadow.pointer);
    store(offsetof(CheckFault, offset), shadow.offset);
    store(offsetof(CheckFault, bytes), bytes);
    store(offsetof(CheckFault, element_bytes), word(element));
    store(offsetof(CheckFault, limits.least), shadow.least);
    store(offsetof(CheckFault, limits.end), shadow.end);
  }

  Function& kernel_;
  KernelFacts& facts_;
  IRBuilder<> builder_;
  Value* table_;
  bool has_barriers_;
  DenseMap<const Value*, std::uint64_t> argument_offsets_;
  DenseMap<const Value*, Shadow> shadows_;
  /// Instructions, and when to leave them out.
  std::vector<std::pair<Instruction*, Value*>> skips_;
};

}  // namespace

void reserve_check_table(Function& kernel, KernelFacts& facts) {
  const std::uint64_t offset = alignTo(kernel.getArg(0)->getDereferenceableBytes(), word_alignment);
  kernel.removeParamAttr(0, Attribute::Dereferenceable);
  kernel.addDereferenceableParamAttr(0, offset + sizeof(std::uint64_t));
  facts.set_checked(true);
  facts.set_check_table_offset(offset);
}

void add_checks(Function& kernel, KernelFacts& facts) {
  const std::vector<MemoryAccess> accesses = memory_accesses(kernel);
  Checker(kernel, facts).check(accesses);
}

}  // namespace tandem::kernels
