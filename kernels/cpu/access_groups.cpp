#include "kernels/cpu/access_groups.hpp"

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Module.h>

#include <map>

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr std::int64_t max_fields = 16;
/// A wide access moves every field, so it pays only if one in this many is wanted.
constexpr std::size_t max_fields_per_access = 4;
constexpr std::size_t max_instructions_searched = 512;

class NeighbourFinder {
 public:
  NeighbourFinder(Flow& flow, const Shapes& shapes)
      : shapes_(shapes),
        known_functions_(flow.function().getParent()->getTargetTriple()),
        library_(known_functions_),
        assumptions_(flow.function()),
        evolution_(flow.function(), library_, assumptions_, flow.dominators(), flow.loops()),
        basic_(flow.function().getDataLayout(), flow.function(), library_, assumptions_),
        aliases_(library_) {
    aliases_.addAAResult(basic_);
    aliases_.addAAResult(scoped_);
  }

  /// `first` and the later accesses that can join it, by their distance from it in elements.
  std::map<std::int64_t, Instruction*> neighbours(Instruction& first, function_ref<bool(Instruction*)> is_free) {
    const Shape shape = shapes_.of(getLoadStorePointerOperand(&first));
    const std::int64_t bytes = access_bytes(first);
    std::map<std::int64_t, Instruction*> members{{0, &first}};
    SmallVector<Instruction*> passed_writes;
    std::size_t searched = 0;
    for (Instruction* next = first.getNextNode(); next != nullptr && ++searched < max_instructions_searched;
         next = next->getNextNode()) {
      if (!next->mayReadOrWriteMemory()) {
        continue;
      }
      if (next->getOpcode() == first.getOpcode() && is_plain_access(*next) && is_free(next) &&
          access_bytes(*next) == bytes && shapes_.of(getLoadStorePointerOperand(next)) == shape &&
          shapes_.of(next).by_row == shapes_.of(&first).by_row) {
        const std::optional<std::int64_t> position = distance(first, *next);
        if (position && !members.contains(*position) &&
            (std::max(*position, members.rbegin()->first) - std::min(*position, members.begin()->first)) * bytes <
                shape.stride &&
            none_of(passed_writes, [&](Instruction* write) { return conflict(*write, *next); })) {
          members[*position] = next;
          continue;
        }
      }
      // Loads move up to the first; stores move down to the last.
      if (isa<StoreInst>(first) &&
          any_of(members, [&](const auto& member) { return conflict(*next, *member.second); })) {
        break;
      }
      if (isa<LoadInst>(first) && next->mayWriteToMemory()) {
        passed_writes.push_back(next);
      }
    }
    return members;
  }

 private:
  std::optional<std::int64_t> distance(Instruction& from, Instruction& to) {
    Value* from_pointer = getLoadStorePointerOperand(&from);
    Value* to_pointer = getLoadStorePointerOperand(&to);
    if (from_pointer->getType() != to_pointer->getType()) {
      return std::nullopt;
    }
    const auto bytes =
        evolution_.computeConstantDifference(evolution_.getSCEV(to_pointer), evolution_.getSCEV(from_pointer));
    if (!bytes || !bytes->isSignedIntN(32) || bytes->getSExtValue() % access_bytes(from) != 0) {
      return std::nullopt;
    }
    return bytes->getSExtValue() / access_bytes(from);
  }

  bool conflict(Instruction& other, Instruction& access) {
    return other.isAtomic() || isModOrRefSet(aliases_.getModRefInfo(&other, MemoryLocation::get(&access)));
  }

  const Shapes& shapes_;
  TargetLibraryInfoImpl known_functions_;
  TargetLibraryInfo library_;
  AssumptionCache assumptions_;
  ScalarEvolution evolution_;
  BasicAAResult basic_;
  ScopedNoAliasAAResult scoped_;
  AAResults aliases_;
};

std::int64_t stride_in_elements(const Instruction& access, const Shapes& shapes) {
  if (!is_plain_access(access) || getLoadStoreType(&access)->isPointerTy()) {
    return 0;
  }
  const std::int64_t stride = shapes.of(getLoadStorePointerOperand(&access)).stride;
  return stride % access_bytes(access) == 0 ? stride / access_bytes(access) : 0;
}

}  // namespace

bool is_plain_access(const Instruction& instruction) {
  if (!isa<LoadInst, StoreInst>(instruction) || instruction.isAtomic() || instruction.isVolatile()) {
    return false;
  }
  Type* type = getLoadStoreType(&instruction);
  const DataLayout& layout = instruction.getDataLayout();
  return VectorType::isValidElementType(type) && layout.getTypeSizeInBits(type) == layout.getTypeAllocSizeInBits(type);
}

std::int64_t access_bytes(const Instruction& access) {
  return access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access));
}

AccessGroups::AccessGroups(Flow& flow, const Shapes& shapes) {
  std::optional<NeighbourFinder> finder;
  const auto is_free = [&](Instruction* access) {
    return of(access) == nullptr && stride_in_elements(*access, shapes) > 1;
  };
  for (BasicBlock& block : flow.function()) {
    for (Instruction& first : block) {
      const std::int64_t field_count = stride_in_elements(first, shapes);
      if (!is_free(&first) || field_count > max_fields) {
        continue;
      }
      if (!finder) {
        finder.emplace(flow, shapes);
      }
      const auto members = finder->neighbours(first, is_free);
      if (members.size() * max_fields_per_access < static_cast<std::size_t>(field_count)) {
        continue;
      }
      AccessGroup& group = groups_.emplace_back(AccessGroup{SmallVector<Instruction*, 4>(field_count), &first});
      for (const auto& [position, access] : members) {
        group.fields[position - members.begin()->first] = access;
        group_of_[access] = &group;
        if (isa<StoreInst>(access) && group.leader->comesBefore(access)) {
          group.leader = access;
        }
      }
    }
  }
}

}  // namespace tandem::kernels::cpu
