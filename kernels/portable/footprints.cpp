#include "kernels/portable/footprints.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>

#include "kernels/compile.pb.h"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/formulas.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;
using scheduler::AccessFormula;
using Index = TermTable::Index;
using Kind = TermTable::Kind;

constexpr std::size_t most_twins = 16;

bool is_reducible(const Function& kernel, const LoopInfo& loops) {
  ReversePostOrderTraversal<const Function*> order(&kernel);
  return !containsIrreducibleCFG<const BasicBlock*>(order, loops);
}

class Deriver {
 public:
  explicit Deriver(Function& kernel)
      : accesses_(memory_accesses(kernel)),
        dominators_(kernel),
        loops_(dominators_),
        reducible_(is_reducible(kernel, loops_)),
        builder_(kernel, dominators_, loops_, terms_),
        unproven_{.offset = terms_.unknown(64, nullptr),
                  .bytes = terms_.constant(64, 1),
                  .condition = terms_.unknown(1, nullptr),
                  .repeats = true} {}

  void add_accesses_through(std::uint32_t pointer) {
    MapVector<std::tuple<Index, Index, Index, unsigned>, SmallVector<AccessFormula, 2>> alike;
    for (const auto& [index, access] : enumerate(accesses_)) {
      if (access.origins.arguments.contains(pointer)) {
        const auto [formula, through_it] = derive(access, pointer, index);
        const unsigned mode = unsigned{formula.reads} + (2 * unsigned{formula.writes});
        alike[{formula.offset, formula.bytes, through_it, mode}].push_back(formula);
      }
    }
    for (auto& [key, formulas] : alike) {
      if (formulas.size() > 1 && formulas.size() <= most_twins) {
        join_twins(formulas, std::get<2>(key));
      }
      for (AccessFormula& formula : formulas) {
        formula.determined = terms_.determined(formula.offset) && terms_.determined(formula.bytes) &&
                             terms_.determined(formula.condition) && !formula.repeats;
        formulas_.push_back(formula);
      }
    }
  }

  void store(KernelFacts& facts) {
    const std::vector<scheduler::Term> terms = terms_.extract(formulas_);
    facts.set_terms(terms.data(), std::span(terms).size_bytes());
    facts.set_accesses(formulas_.data(), std::span(formulas_).size_bytes());
  }

 private:
  struct Derived {
    AccessFormula formula;
    /// The part of its condition which says that it goes through this pointer and no other.
    Index through_it;
  };

  Derived derive(const MemoryAccess& access, std::uint32_t pointer, std::uint32_t index) {
    AccessFormula formula = unproven_;
    formula.pointer = pointer;
    formula.access = index;
    formula.reads = access.reads;
    formula.writes = access.writes;
    const BasicBlock* block = access.instruction->getParent();
    const Value* length = access_length(access);
    if (!reducible_ || length == nullptr || builder_.full() || !dominators_.isReachableFromEntry(block)) {
      return {formula, formula.condition};
    }
    formula.element_bytes = element_bytes(access);
    formula.offset = builder_.value(access.pointer, block, FormulaBuilder::offset_lane);
    formula.bytes = builder_.value(length, block);
    if (terms_[formula.bytes].bits < 64) {
      formula.bytes = terms_.add({Kind::zero_extend, 64, formula.bytes});
    }
    const Index base = builder_.value(access.pointer, block, FormulaBuilder::base_lane);
    const Index through_it = terms_.compare(Kind::equal, base, terms_.constant(64, pointer));
    formula.condition = terms_.both(builder_.runs(block), through_it);
    formula.repeats = false;
    for (const Loop* loop = loops_.getLoopFor(block); loop != nullptr; loop = loop->getParentLoop()) {
      const std::optional<Index> round = builder_.round_of(*loop);
      formula.loops |= round ? 1U << terms_[*round].first : 0;
      formula.repeats = formula.repeats || !round;
    }
    return {formula, through_it};
  }

  /// Lets the first stand for all, if they are the same access in each arm of a branch.
  void join_twins(MutableArrayRef<AccessFormula> formulas, Index through_it) {
    SmallVector<const BasicBlock*> blocks;
    for (const AccessFormula& formula : formulas) {
      if (formula.repeats) {
        return;
      }
      blocks.push_back(accesses_[formula.access].instruction->getParent());
    }
    if (const std::optional<Index> one_runs = builder_.one_runs(blocks)) {
      for (AccessFormula& formula : formulas) {
        formula.condition = terms_.both(*one_runs, through_it);
      }
      formulas.front().twins = formulas.size() - 1;
    }
  }

  std::vector<MemoryAccess> accesses_;
  DominatorTree dominators_;
  LoopInfo loops_;
  bool reducible_;
  TermTable terms_;
  FormulaBuilder builder_;
  AccessFormula unproven_;
  std::vector<AccessFormula> formulas_;
};

}  // namespace

void derive_footprints(Function& kernel, KernelFacts& facts) {
  Deriver deriver(kernel);
  for (const PointerArgument& pointer : facts.pointers()) {
    deriver.add_accesses_through(pointer.offset());
  }
  deriver.store(facts);
}

}  // namespace tandem::kernels
