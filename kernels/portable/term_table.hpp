#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/reach.hpp"

namespace llvm {
class Loop;
}

namespace tandem::kernels {

/// The terms of one kernel's formulas. Equal terms are stored once, and one that is nested too deeply becomes unknown.
class TermTable {
 public:
  using Index = scheduler::TermIndex;
  using Kind = scheduler::Term::Kind;

  [[nodiscard]] const scheduler::Term& operator[](Index term) const { return entries_[term].term; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  /// The innermost loop in whose rounds its value may change, or null.
  [[nodiscard]] const llvm::Loop* varies_in(Index term) const { return entries_[term].varies_in; }
  /// Whether it rests on no unknown term.
  [[nodiscard]] bool determined(Index term) const { return entries_[term].determined; }

  /// For any kind but `unknown` and `round`. The loops that its operands vary in must lie inside one another.
  Index add(const scheduler::Term& term);
  Index constant(std::uint32_t bits, std::int64_t value) { return add({Kind::constant, bits, value}); }
  Index truth(bool holds) { return constant(1, holds ? -1 : 0); }
  Index unknown(std::uint32_t bits, const llvm::Loop* varies_in, scheduler::Interval values = {INT64_MIN, INT64_MAX});
  /// Once for each loop.
  Index round(std::uint32_t counter, const llvm::Loop& loop);

  /// The result is as wide as the operands.
  Index apply(Kind kind, Index left, Index right) { return add({kind, (*this)[left].bits, left, right}); }
  Index resize(Index term, std::uint32_t bits) { return add({Kind::resize, bits, term}); }
  Index compare(Kind kind, Index left, Index right);
  Index negate(Index condition) { return add({Kind::negate, 1, condition}); }
  Index both(Index first, Index second) { return add({Kind::both, 1, first, second}); }
  Index either(Index first, Index second) { return negate(both(negate(first), negate(second))); }
  Index select(Index condition, Index if_so, Index if_not);

  /// The term as it was one round earlier in the loop that `round` counts.
  Index a_round_earlier(Index term, Index round);

  /// The terms that the accesses need, which are changed to refer to them.
  std::vector<scheduler::Term> extract(std::span<scheduler::AccessFormula> accesses) const;

 private:
  struct Entry {
    scheduler::Term term;
    const llvm::Loop* varies_in = nullptr;
    unsigned depth = 0;
    bool determined = true;
  };

  Index append(const Entry& entry);
  [[nodiscard]] bool is(std::int64_t term, std::int64_t value) const;
  std::optional<Index> without_mask(Index sum, std::uint32_t bits);
  std::optional<Index> simplified(const scheduler::Term& term);
  Index substitute(Index term, const llvm::Loop& loop, std::map<Index, Index>& replacements);

  std::vector<Entry> entries_;
  std::map<scheduler::Term, Index> indices_;
};

}  // namespace tandem::kernels
