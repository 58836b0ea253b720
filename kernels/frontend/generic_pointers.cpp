#include "kernels/frontend/generic_pointers.hpp"

#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <set>

#include "kernels/frontend/call_graph.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

/// No device has more local memory, and no allocation of the job's lies this near to it.
constexpr std::uint64_t most_local_bytes = 1 << 20;

struct Variable {
  llvm::Value* start;
  std::uint64_t bytes;
};

/// Those whose address may be in a generic pointer. The private ones come last, so that they are decided on last.
std::vector<Variable> variables_of(llvm::Function& kernel) {
  llvm::Module& module = *kernel.getParent();
  const llvm::DataLayout& layout = module.getDataLayout();
  std::vector<Variable> variables;
  if (llvm::Function& local_memory = declare_builtin(module, Builtin::local_memory); !local_memory.use_empty()) {
    llvm::IRBuilder<> builder(kernel.getContext());
    builder.SetInsertPointPastAllocas(&kernel);
    variables.push_back({builder.CreateCall(&local_memory), most_local_bytes});
  }
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == address_space::local) {
      variables.push_back({&variable, layout.getTypeAllocSize(variable.getValueType())});
    }
  }
  for (llvm::Instruction& instruction : kernel.getEntryBlock()) {
    auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (alloca != nullptr && llvm::PointerMayBeCaptured(alloca, /*ReturnCaptures=*/true)) {
      variables.push_back({alloca, alloca->getAllocationSize(layout)->getFixedValue()});
    }
  }
  return variables;
}

/// The generic address space, unless all that the pointer may be derived from lies in one other.
unsigned evident_space(const llvm::Value& pointer) {
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(&pointer, objects, nullptr, /*MaxLookup=*/0);
  std::set<unsigned> spaces;
  for (const llvm::Value* object : objects) {
    spaces.insert(object->getType()->getPointerAddressSpace());
  }
  return spaces.size() == 1 ? *spaces.begin() : address_space::generic;
}

llvm::Value* space_at_run_time(llvm::CallInst& query, const std::vector<Variable>& variables) {
  llvm::IRBuilder<> builder(&query);
  const auto address_of = [&](llvm::Value* pointer) {
    return builder.CreatePtrToInt(builder.CreateAddrSpaceCast(pointer, builder.getPtrTy(address_space::generic)),
                                  builder.getInt64Ty());
  };
  llvm::Value* address = address_of(query.getArgOperand(0));
  llvm::Value* space = builder.getInt32(address_space::global);
  for (const auto& [start, bytes] : variables) {
    llvm::Value* is_inside =
        builder.CreateICmpULE(builder.CreateSub(address, address_of(start)), builder.getInt64(bytes));
    space = builder.CreateSelect(is_inside, builder.getInt32(start->getType()->getPointerAddressSpace()), space);
  }
  return space;
}

}  // namespace

void resolve_address_space_queries(llvm::Function& kernel) {
  const std::vector<llvm::CallInst*> queries = calls_to(kernel, "__tandem_address_space");
  if (queries.empty()) {
    return;
  }
  const std::vector<Variable> variables = variables_of(kernel);
  for (llvm::CallInst* query : queries) {
    const unsigned space = evident_space(*query->getArgOperand(0));
    query->replaceAllUsesWith(space == address_space::generic ? space_at_run_time(*query, variables)
                                                              : llvm::ConstantInt::get(query->getType(), space));
    query->eraseFromParent();
  }
}

}  // namespace tandem::kernels
