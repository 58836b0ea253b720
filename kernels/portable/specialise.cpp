#include "kernels/portable/specialise.hpp"

#include <fmt/core.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>
#include <stdexcept>

#include "kernels/compile.pb.h"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

/// The values that a built-in can take, both ends included.
struct Interval {
  std::uint64_t least;
  std::uint64_t greatest;
};

constexpr std::uint64_t greatest_small_size = (std::uint64_t{1} << 31) - 1;
constexpr std::uint64_t greatest_size = (std::uint64_t{1} << 63) - 1;

template <typename Sizes>
void check_sizes(const Sizes& sizes, const char* name) {
  const auto is_valid = [](std::uint64_t size) { return size > 0 && size <= greatest_size; };
  if (!sizes.empty() && (sizes.size() != 3 || !llvm::all_of(sizes, is_valid))) {
    throw std::runtime_error(fmt::format("a specialisation's {} must be three positive numbers", name));
  }
}

std::optional<Interval> promised_values(BuiltinCall call, const Specialisation& promises) {
  const int dimension = static_cast<int>(call.dimension);
  Interval global{1, promises.small_ids() ? greatest_small_size : greatest_size};
  if (!promises.global_size().empty()) {
    global = {promises.global_size(dimension), promises.global_size(dimension)};
  }
  Interval group{1, std::min(global.greatest, greatest_small_size)};
  if (!promises.group_size().empty()) {
    group = {promises.group_size(dimension), promises.group_size(dimension)};
  }
  const Interval count{llvm::divideCeil(global.least, group.greatest), llvm::divideCeil(global.greatest, group.least)};
  switch (call.builtin) {
    case Builtin::global_id:
      return promises.small_ids() ? std::optional(Interval{0, global.greatest - 1}) : std::nullopt;
    case Builtin::global_offset:
      return promises.small_ids() ? std::optional(Interval{0, 0}) : std::nullopt;
    case Builtin::local_id:
      return Interval{0, group.greatest - 1};
    case Builtin::group_id:
      return Interval{0, count.greatest - 1};
    case Builtin::global_size:
      return global;
    case Builtin::group_size:
      return group;
    case Builtin::group_count:
      return count;
    default:
      return std::nullopt;
  }
}

void replace_with_constant(llvm::Instruction& instruction, std::uint64_t value) {
  const llvm::APInt bits = llvm::APInt(64, value).zextOrTrunc(instruction.getType()->getIntegerBitWidth());
  instruction.replaceAllUsesWith(llvm::ConstantInt::get(instruction.getType(), bits));
  instruction.eraseFromParent();
}

void specialise_geometry(llvm::Function& kernel, const Specialisation& promises) {
  check_sizes(promises.group_size(), "group size");
  check_sizes(promises.global_size(), "global size");
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    const std::optional<BuiltinCall> call = as_builtin_call(instruction);
    const std::optional<Interval> values = call ? promised_values(*call, promises) : std::nullopt;
    if (!values) {
      continue;
    }
    if (values->least == values->greatest) {
      replace_with_constant(instruction, values->least);
    } else {
      llvm::cast<llvm::CallInst>(instruction)
          .addRangeRetAttr({llvm::APInt(64, values->least), llvm::APInt(64, values->greatest + 1)});
    }
  }
}

void specialise_integers(llvm::Function& kernel, const Specialisation& promises) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> value_at;
  for (const ConstantArgument& constant : promises.constants()) {
    value_at[{constant.place().offset(), constant.place().bytes()}] = constant.value();
  }
  for (const auto& [load, offset] : argument_loads(kernel)) {
    const auto found = value_at.find({offset, kernel.getDataLayout().getTypeStoreSize(load->getType())});
    if (found != value_at.end() && load->getType()->isIntegerTy()) {
      replace_with_constant(*load, found->second);
    }
  }
}

/// What no work-item writes stays the same for the whole launch, across barriers too.
void mark_unwritten_invariant(const std::vector<MemoryAccess>& accesses) {
  std::set<std::uint64_t> written;
  for (const MemoryAccess& access : accesses) {
    if (access.writes) {
      if (access.origins.unknown) {
        return;
      }
      written.insert(access.origins.arguments.begin(), access.origins.arguments.end());
    }
  }
  for (const MemoryAccess& access : accesses) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(access.instruction);
    if (load != nullptr && load->isSimple() && !access.origins.unknown && !access.origins.own_memory &&
        llvm::none_of(access.origins.arguments, [&](std::uint64_t offset) { return written.contains(offset); })) {
      load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(load->getContext(), {}));
    }
  }
}

void separate_pointer_arguments(const std::vector<MemoryAccess>& accesses) {
  std::vector<ConfinedAccess> confined;
  llvm::SmallPtrSet<llvm::Instruction*, 8> unconfined;
  for (const MemoryAccess& access : accesses) {
    if (confined.empty() || confined.back().instruction != access.instruction) {
      confined.push_back({access.instruction, {}});
    }
    for (const std::uint64_t offset : access.origins.arguments) {
      confined.back().parts.insert(fmt::format("argument at {}", offset));
    }
    if (access.origins.own_memory) {
      confined.back().parts.insert("own memory");
    }
    // An atomic may order accesses to other memory.
    if (access.origins.unknown || access.instruction->isAtomic()) {
      unconfined.insert(access.instruction);
    }
  }
  std::erase_if(confined, [&](const ConfinedAccess& access) { return unconfined.contains(access.instruction); });
  mark_independent(confined);
}

}  // namespace

void fix_contraction(llvm::Function& kernel, bool fuse) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::fmuladd) {
      continue;
    }
    llvm::IRBuilder<> builder(call);
    builder.setFastMathFlags(call->getFastMathFlags());
    llvm::Value* left = call->getArgOperand(0);
    llvm::Value* right = call->getArgOperand(1);
    llvm::Value* addend = call->getArgOperand(2);
    call->replaceAllUsesWith(fuse ? builder.CreateFMA(left, right, addend)
                                  : builder.CreateFAdd(builder.CreateFMul(left, right), addend));
    call->eraseFromParent();
  }
}

void choose_halves(llvm::Function& kernel, bool in_hardware) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    if (const std::optional<BuiltinCall> call = as_builtin_call(instruction);
        call && call->builtin == Builtin::has_halves) {
      replace_with_constant(instruction, in_hardware ? 1 : 0);
    }
  }
}

void specialise(llvm::Function& kernel, const Specialisation& promises) {
  specialise_geometry(kernel, promises);
  specialise_integers(kernel, promises);
  if (promises.distinct_pointers()) {
    const std::vector<MemoryAccess> accesses = memory_accesses(kernel);
    mark_unwritten_invariant(accesses);
    separate_pointer_arguments(accesses);
  }
}

}  // namespace tandem::kernels
