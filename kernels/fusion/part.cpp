#include "kernels/fusion/part.hpp"

#include <fmt/core.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <stdexcept>

#include "kernels/abi.hpp"
#include "kernels/fusion/fusion.pb.h"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

/// Each slot is followed by a flag, which says whether it has been stored to.
constexpr unsigned slot_pitch = 2 * slot_alignment;
constexpr unsigned first_id_parameter = 2;
constexpr unsigned row_pitch_index = 3;

Function& link_kernel(Module& module, const std::string& bitcode, const std::string& name) {
  std::unique_ptr<Module> own = read_bitcode(bitcode, module.getContext());
  Function* kernel = own->getFunction(entry_name);
  if (kernel == nullptr || kernel->isDeclaration() || kernel->arg_size() != 1) {
    throw std::runtime_error("the bitcode is not a kernel in portable form");
  }
  kernel->setName(name);
  module.getOrInsertFunction(name, kernel->getFunctionType());
  link_needed(module, std::move(own));
  return *module.getFunction(name);
}

class PartBuilder {
 public:
  PartBuilder(Function& kernel, const FuseRequest& request, int index)
      : request_(request), part_(request.parts(index)), builder_(kernel.getContext()) {
    const std::vector<MemoryAccess> accesses = memory_accesses(kernel);
    for (const RewrittenAccess& rule : part_.accesses()) {
      for (const std::uint32_t access : rule.accesses()) {
        rewritten_.emplace_back(accesses.at(access).instruction, &rule);
      }
    }
    const std::vector<ArgumentLoad> arguments = argument_loads(kernel);
    take_body(kernel);
    for (const auto& [load, offset] : arguments) {
      argument_loads_.insert(load);
      for (const SharedPointer& shared : part_.shared_pointers()) {
        if (shared.offset() == part_.arguments() + offset && load->getType()->isPointerTy()) {
          builder_.SetInsertPoint(load);
          load->setOperand(0, at(function_->getArg(0), shared.source()));
          load->setAlignment(commonAlignment(load->getAlign(), shared.source()));
        }
      }
    }
  }

  void clear_flags() {
    builder_.SetInsertPointPastAllocas(function_);
    for (unsigned slot = 0; slot < request_.slots(); ++slot) {
      builder_.CreateStore(builder_.getInt8(0), flag_of(slot));
    }
  }

  void use_own_geometry() {
    for (Instruction& instruction : make_early_inc_range(instructions(*function_))) {
      if (const std::optional<BuiltinCall> call = as_builtin_call(instruction);
          call && call->builtin != Builtin::has_halves) {
        builder_.SetInsertPoint(&instruction);
        instruction.replaceAllUsesWith(own_value(*call));
        instruction.eraseFromParent();
      }
    }
  }

  void call_producer(Function& producer) {
    const DominatorTree dominators(*function_);
    for (const auto& [access, rule] : rewritten_) {
      if (rule->element_bytes() == 0) {
        continue;
      }
      const auto comes_later = [&](const auto& other) {
        return other.first == access || dominators.dominates(access, other.first);
      };
      if (request_.manner() == FuseRequest::MANNER_ONCE && !all_of(rewritten_, comes_later)) {
        throw std::runtime_error("the second kernel does not always load the first one's results in the same order");
      }
      builder_.SetInsertPoint(access);
      const std::array<Value*, 3> ids = ids_of(element_at(*access, rule->element_bytes()));
      builder_.CreateCall(&producer, {function_->getArg(0), function_->getArg(1), ids[0], ids[1], ids[2]});
    }
  }

  void use_slots() {
    for (const auto& [access, rule] : rewritten_) {
      if (rule->action() == RewrittenAccess::ACTION_UNCHANGED) {
        continue;
      }
      if (!isa<LoadInst, StoreInst>(access) || access->isAtomic() || access->isVolatile() ||
          access->getDataLayout().getTypeStoreSize(getLoadStoreType(access)) > slot_alignment) {
        throw std::runtime_error("one kernel hands the next a whole struct, or an array");
      }
      builder_.SetInsertPoint(access);
      const bool keeps_memory = rule->action() == RewrittenAccess::ACTION_SLOT_AND_MEMORY;
      if (auto* store = dyn_cast<StoreInst>(access)) {
        store_to_slot(*store, rule->slot());
      } else {
        load_from_slot(cast<LoadInst>(*access), rule->slot(), keeps_memory);
      }
      if (!keeps_memory) {
        access->eraseFromParent();
      }
    }
  }

  Function& function() { return *function_; }

 private:
  void take_body(Function& kernel) {
    Type* id = builder_.getInt64Ty();
    auto* type =
        FunctionType::get(builder_.getVoidTy(), {kernel.getArg(0)->getType(), builder_.getPtrTy(), id, id, id}, false);
    function_ = Function::Create(type, Function::InternalLinkage, "part", kernel.getParent());
    function_->setAttributes(kernel.getAttributes());
    function_->removeParamAttr(0, Attribute::Dereferenceable);
    function_->splice(function_->end(), &kernel);
    builder_.SetInsertPointPastAllocas(function_);
    kernel.getArg(0)->replaceAllUsesWith(at(function_->getArg(0), part_.arguments()));
    kernel.eraseFromParent();
    for (Instruction& instruction : instructions(*function_)) {
      // Two kernels may see the same bytes as different types, and what is constant for one the other may write.
      instruction.setMetadata(LLVMContext::MD_tbaa, nullptr);
      instruction.setMetadata(LLVMContext::MD_tbaa_struct, nullptr);
      instruction.setMetadata(LLVMContext::MD_invariant_load, nullptr);
    }
  }

  Value* at(Value* base, std::uint64_t offset) {
    return builder_.CreateConstInBoundsGEP1_64(builder_.getInt8Ty(), base, offset);
  }
  Value* slot_of(unsigned slot) { return at(function_->getArg(1), std::uint64_t{slot} * slot_pitch); }
  Value* flag_of(unsigned slot) { return at(slot_of(slot), slot_alignment); }

  Value* producer_number(unsigned index) {
    return builder_.CreateLoad(builder_.getInt64Ty(), at(function_->getArg(0), request_.producer_geometry() +
                                                                                   (index * sizeof(std::uint64_t))));
  }

  Value* own_value(BuiltinCall call) {
    const bool exists = call.dimension < part_.own_dimensions();
    switch (call.builtin) {
      case Builtin::global_id:
        return exists ? static_cast<Value*>(function_->getArg(first_id_parameter + call.dimension))
                      : builder_.getInt64(0);
      case Builtin::global_size:
        if (!exists) {
          return builder_.getInt64(1);
        }
        return request_.manner() == FuseRequest::MANNER_SIDE_BY_SIDE ? all_work_items()
                                                                     : producer_number(call.dimension);
      case Builtin::global_offset:
        return builder_.getInt64(0);
      case Builtin::dimensions:
        return builder_.getInt32(part_.own_dimensions());
      default:
        throw std::runtime_error("a kernel that observes groups cannot run in another's launch");
    }
  }

  Value* all_work_items() {
    Function& size = declare_builtin(*function_->getParent(), Builtin::global_size);
    Value* product = builder_.getInt64(1);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      product = builder_.CreateNSWMul(product, builder_.CreateCall(&size, builder_.getInt32(dimension)));
    }
    return product;
  }

  Value* element_at(Instruction& access, unsigned element_bytes) {
    Value* pointer = getLoadStorePointerOperand(&access);
    Value* offset = builder_.getInt64(0);
    while (auto* step = dyn_cast_or_null<GEPOperator>(pointer)) {
      offset = builder_.CreateNSWAdd(offset, emitGEPOffset(&builder_, access.getDataLayout(), step));
      pointer = step->getPointerOperand();
    }
    if (!argument_loads_.contains(pointer) || getLoadStoreAlignment(&access) < element_bytes) {
      throw std::runtime_error("the second kernel does not index the first one's results as an array");
    }
    return builder_.CreateAShr(offset, Log2_32(element_bytes), "", /*isExact=*/true);
  }

  std::array<Value*, 3> ids_of(Value* element) {
    std::array<Value*, 3> ids{element, builder_.getInt64(0), builder_.getInt64(0)};
    Value* rest = builder_.CreateTrunc(element, builder_.getInt32Ty(), "", /*IsNUW=*/true, /*IsNSW=*/true);
    for (unsigned dimension = request_.parts(0).own_dimensions() - 1; dimension > 0; --dimension) {
      Value* pitch = builder_.CreateTrunc(producer_number(row_pitch_index + dimension - 1), rest->getType());
      ids.at(dimension) = builder_.CreateZExt(builder_.CreateUDiv(rest, pitch), element->getType());
      rest = builder_.CreateURem(rest, pitch);
      ids[0] = builder_.CreateZExt(rest, element->getType());
    }
    return ids;
  }

  void store_to_slot(StoreInst& store, unsigned slot) {
    // Memory turns poison, such as an out-of-range conversion's, into some value on which a later kernel may branch.
    Value* value = store.getValueOperand();
    builder_.CreateStore(value->getType()->isFPOrFPVectorTy() ? value : builder_.CreateFreeze(value), slot_of(slot));
    builder_.CreateStore(builder_.getInt8(1), flag_of(slot));
  }

  void load_from_slot(LoadInst& load, unsigned slot, bool only_if_stored) {
    Value* stored = builder_.CreateLoad(load.getType(), slot_of(slot));
    if (!only_if_stored) {
      load.replaceAllUsesWith(stored);
      return;
    }
    BasicBlock* before = load.getParent();
    Value* is_missing = builder_.CreateIsNull(builder_.CreateLoad(builder_.getInt8Ty(), flag_of(slot)));
    Instruction* fetch = SplitBlockAndInsertIfThen(is_missing, &load, false);
    builder_.SetInsertPoint(&load);
    PHINode* value = builder_.CreatePHI(load.getType(), 2);
    load.replaceAllUsesWith(value);
    load.moveBefore(fetch->getIterator());
    value->addIncoming(stored, before);
    value->addIncoming(&load, fetch->getParent());
  }

  const FuseRequest& request_;
  const FusedPart& part_;
  IRBuilder<> builder_;
  Function* function_ = nullptr;
  std::vector<std::pair<Instruction*, const RewrittenAccess*>> rewritten_;
  SmallPtrSet<const Value*, 16> argument_loads_;
};

}  // namespace

Function& add_part(Module& module, const FuseRequest& request, int index, Function* producer) {
  PartBuilder builder(link_kernel(module, request.parts(index).bitcode(), fmt::format("tandem.part.{}", index)),
                      request, index);
  if (index == 0) {
    builder.clear_flags();
  }
  if (request.parts(index).own_dimensions() != 0) {
    builder.use_own_geometry();
  }
  if (producer != nullptr) {
    builder.call_producer(*producer);
  }
  builder.use_slots();
  return builder.function();
}

unsigned slot_memory_bytes(const FuseRequest& request) { return request.slots() * slot_pitch; }

}  // namespace tandem::kernels
