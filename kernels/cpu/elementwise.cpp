#include "kernels/cpu/elementwise.hpp"

#include <list>

#include "kernels/cpu/tile_values.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

/// One value for each field.
using Tuple = SmallVector<Value*, 4>;

bool is_whole(const AccessGroup& group, const Shapes& shapes) {
  const bool moves_all =
      group.is_run ? isPowerOf2_64(group.fields.size()) : shapes.of(getLoadStorePointerOperand(group.leader)).linear();
  return moves_all && !shapes.is_masked(group.leader->getParent()) && all_of(group.fields, [&](Instruction* field) {
           return field != nullptr && getLoadStoreType(field) == getLoadStoreType(group.leader);
         });
}

bool is_same_step(const Instruction& first, const Value* value) {
  const auto* other = dyn_cast<Instruction>(value);
  return other != nullptr && other->getParent() == first.getParent() && other->isSameOperationAs(&first) &&
         other->hasSameSubclassOptionalData(&first);
}

Tuple operands_of(const Tuple& steps, unsigned index) {
  const auto* first_phi = dyn_cast<PHINode>(steps.front());
  return Tuple(map_range(steps, [&](Value* step) {
    return first_phi != nullptr ? cast<PHINode>(step)->getIncomingValueForBlock(first_phi->getIncomingBlock(index))
                                : cast<User>(step)->getOperand(index);
  }));
}

/// All that leads to one group of stores.
class Sources {
 public:
  /// False unless each field comes by the same steps from the same field of whole groups of loads.
  bool trace(const AccessGroup& stores, const AccessGroups& all_groups, const Shapes& shapes) {
    const Tuple last(stores.fields.begin(), stores.fields.end());
    add(last);
    groups.push_back(&stores);
    for (SmallVector<Tuple> pending{operands_of(last, 0)}; !pending.empty();) {
      const Tuple tuple = pending.pop_back_val();
      if ((all_equal(tuple) && shapes.of(tuple.front()).same_in_row()) || steps.lookup(tuple.front()) == tuple) {
        continue;
      }
      const auto* first = dyn_cast<Instruction>(tuple.front());
      if (first == nullptr || !all_of(tuple, [&](Value* value) { return shapes.of(value).varying(); }) || !add(tuple)) {
        return false;
      }
      if (const AccessGroup* loads = all_groups.of(first);
          loads != nullptr && equal(loads->fields, tuple) && is_whole(*loads, shapes)) {
        groups.push_back(loads);
        continue;
      }
      const bool lanewise =
          isa<PHINode>(first) ? !shapes.merges_lanes(first->getParent()) : works_lanewise(*first, shapes);
      if (!lanewise || shapes.is_masked(first->getParent()) ||
          !all_of(tuple, [&](Value* value) { return is_same_step(*first, value); })) {
        return false;
      }
      for (unsigned index = 0; index < first->getNumOperands(); ++index) {
        pending.push_back(operands_of(tuple, index));
      }
    }
    return true;
  }

  /// For each instruction, its tuple.
  DenseMap<const Value*, Tuple> steps;
  SmallVector<const AccessGroup*> groups;

 private:
  bool add(const Tuple& tuple) {
    return all_of(tuple, [&](Value* value) { return steps.try_emplace(value, tuple).second; });
  }
};

bool is_address(const Use& use) {
  return isa<LoadInst>(use.getUser()) ||
         (isa<StoreInst>(use.getUser()) && use.getOperandNo() == StoreInst::getPointerOperandIndex());
}

}  // namespace

DenseSet<const AccessGroup*> find_elementwise(const std::deque<AccessGroup>& list, const AccessGroups& groups,
                                              const Shapes& shapes) {
  std::list<Sources> candidates;
  for (const AccessGroup& group : list) {
    if (isa<StoreInst>(group.leader) && is_whole(group, shapes) &&
        !candidates.emplace_back().trace(group, groups, shapes)) {
      candidates.pop_back();
    }
  }
  // Any other use of a value would find its elements in the wrong lanes.
  for (std::size_t dropped = 1; dropped > 0;) {
    DenseSet<const Value*> inside;
    for (const Sources& sources : candidates) {
      inside.insert_range(make_first_range(sources.steps));
    }
    dropped = candidates.remove_if([&](const Sources& sources) {
      return any_of(make_first_range(sources.steps), [&](const Value* step) {
        return any_of(step->uses(), [&](const Use& use) { return !inside.contains(use.getUser()) || is_address(use); });
      });
    });
  }
  DenseSet<const AccessGroup*> found;
  for (const Sources& sources : candidates) {
    found.insert_range(sources.groups);
  }
  return found;
}

}  // namespace tandem::kernels::cpu
