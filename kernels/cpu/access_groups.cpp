#include "kernels/cpu/access_groups.hpp"

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>

#include <map>

#include "kernels/cpu/elementwise.hpp"
#include "kernels/portable/evolution.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr std::int64_t max_fields = 16;
/// A wide access moves every field, so it pays only if one in this many is wanted.
constexpr std::size_t max_fields_per_access = 4;
constexpr std::size_t max_instructions_searched = 512;
constexpr std::uint64_t min_column_step = 256;

class NeighbourFinder {
 public:
  NeighbourFinder(Flow& flow, const Shapes& shapes)
      : shapes_(shapes),
        evolution_(flow.function(), flow.dominators(), flow.loops()),
        basic_(flow.function().getDataLayout(), flow.function(), evolution_.library, evolution_.assumptions),
        aliases_(evolution_.library) {
    aliases_.addAAResult(basic_);
    aliases_.addAAResult(scoped_);
  }

  ScalarEvolution& scalars() { return evolution_.scalars; }

  /// `first` and the later accesses that can join it within `window` elements, by their distance from it.
  std::map<std::int64_t, Instruction*> neighbours(Instruction& first, std::int64_t window,
                                                  function_ref<bool(Instruction*)> is_free) {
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
            std::max(*position, members.rbegin()->first) - std::min(*position, members.begin()->first) < window &&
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
        scalars().computeConstantDifference(scalars().getSCEV(to_pointer), scalars().getSCEV(from_pointer));
    if (!bytes || !bytes->isSignedIntN(32) || bytes->getSExtValue() % access_bytes(from) != 0) {
      return std::nullopt;
    }
    return bytes->getSExtValue() / access_bytes(from);
  }

  bool conflict(Instruction& other, Instruction& access) {
    return other.isAtomic() || isModOrRefSet(aliases_.getModRefInfo(&other, MemoryLocation::get(&access)));
  }

  const Shapes& shapes_;
  Evolution evolution_;
  BasicAAResult basic_;
  ScopedNoAliasAAResult scoped_;
  AAResults aliases_;
};

/// How many fields a group around the access has, if it has a short stride; 0 if it could only join a run.
std::int64_t short_stride(const Instruction& access, const Shapes& shapes) {
  const std::int64_t stride = shapes.of(getLoadStorePointerOperand(&access)).stride;
  const std::int64_t elements = stride / access_bytes(access);
  return stride % access_bytes(access) == 0 && elements > 0 && elements <= max_fields ? elements : 0;
}

bool is_scattered(const Instruction& access, const Shapes& shapes) {
  if (!is_plain_access(access) || getLoadStoreType(&access)->isPointerTy()) {
    return false;
  }
  const Shape address = shapes.of(getLoadStorePointerOperand(&access));
  return address.varying() || std::abs(address.stride) > access_bytes(access);
}

bool strides_far_in_every_loop(const SCEV* address, const Loop* loop, ScalarEvolution& evolution) {
  for (; loop != nullptr; loop = loop->getParentLoop()) {
    const auto* walk = dyn_cast<SCEVAddRecExpr>(address);
    if (walk == nullptr || walk->getLoop() != loop) {
      return false;
    }
    const auto* step = dyn_cast<SCEVConstant>(walk->getStepRecurrence(evolution));
    if (step != nullptr && step->getAPInt().abs().ult(min_column_step)) {
      return false;
    }
    address = walk->getStart();
  }
  return true;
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
  NeighbourFinder finder(flow, shapes);
  const auto is_free = [&](Instruction* access) { return of(access) == nullptr && is_scattered(*access, shapes); };
  for (BasicBlock& block : flow.function()) {
    const Loop* loop = flow.loops().getLoopFor(&block);
    for (Instruction& first : block) {
      if (auto* load = dyn_cast<LoadInst>(&first);
          load != nullptr && loop != nullptr && load->getPointerAddressSpace() == address_space::global &&
          strides_far_in_every_loop(finder.scalars().getSCEV(load->getPointerOperand()), loop, finder.scalars())) {
        column_walks_.insert(load);
      }
      if (!is_free(&first)) {
        continue;
      }
      std::size_t field_count = short_stride(first, shapes);
      auto members = finder.neighbours(first, field_count, is_free);
      const bool is_run = field_count == 0 || members.size() * max_fields_per_access < field_count;
      if (is_run) {
        members = finder.neighbours(first, max_run_fields, is_free);
        field_count = members.rbegin()->first - members.begin()->first + 1;
        if (members.size() == 1 || members.size() != field_count) {
          continue;
        }
      }
      AccessGroup& group = groups_.emplace_back(AccessGroup{SmallVector<Instruction*, 4>(field_count), &first, is_run});
      for (const auto& [position, access] : members) {
        group.fields[position - members.begin()->first] = access;
        group_of_[access] = &group;
        if (isa<StoreInst>(access) && group.leader->comesBefore(access)) {
          group.leader = access;
        }
      }
    }
  }
  elementwise_ = find_elementwise(groups_, *this, shapes);
}

}  // namespace tandem::kernels::cpu
