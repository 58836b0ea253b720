#include "kernels/portable/term_table.hpp"

#include <llvm/Analysis/LoopInfo.h>

namespace tandem::kernels {
namespace {

using scheduler::Term;
using Index = TermTable::Index;

/// Evaluation recurses this deep.
constexpr unsigned greatest_depth = 80;

template <typename Visit>
void visit_operands(Term& term, Visit visit) {
  const std::array operands{&term.first, &term.second, &term.third};
  for (std::int64_t* operand : std::span(operands).first(term.operand_count())) {
    visit(*operand);
  }
}

}  // namespace

Index TermTable::append(const Entry& entry) {
  entries_.push_back(entry);
  return entries_.size() - 1;
}

bool TermTable::is(std::int64_t term, std::int64_t value) const {
  return entries_[term].term.kind == Kind::constant && entries_[term].term.first == value;
}

// Truncating (a & mask) + b needs no mask that keeps all the bits which are left, and is linear without it.
std::optional<Index> TermTable::without_mask(Index sum, std::uint32_t bits) {
  const Term outer = (*this)[sum];
  if (outer.kind != Kind::add || outer.bits < bits) {
    return std::nullopt;
  }
  for (const auto& [masked, other] : {std::pair(outer.first, outer.second), std::pair(outer.second, outer.first)}) {
    if (const Term inner = (*this)[masked]; inner.kind == Kind::bit_and && is(inner.second, INT64_MAX >> (63 - bits))) {
      return resize(apply(Kind::add, inner.first, other), bits);
    }
  }
  return std::nullopt;
}

std::optional<Index> TermTable::simplified(const Term& term) {
  const auto other_than = [&](std::int64_t neutral) -> std::optional<Index> {
    if (is(term.first, neutral)) {
      return term.second;
    }
    return is(term.second, neutral) ? std::optional<Index>(term.first) : std::nullopt;
  };
  switch (term.kind) {
    case Kind::resize:
      return (*this)[term.first].bits == term.bits ? term.first : without_mask(term.first, term.bits);
    case Kind::add:
      return other_than(0);
    case Kind::multiply:
      return is(term.first, 0) || is(term.second, 0) ? constant(term.bits, 0) : other_than(1);
    case Kind::equal:
      return term.first == term.second ? std::optional(truth(true)) : std::nullopt;
    case Kind::negate:
      if ((*this)[term.first].kind == Kind::constant) {
        return truth(is(term.first, 0));
      }
      return (*this)[term.first].kind == Kind::negate ? std::optional<Index>((*this)[term.first].first) : std::nullopt;
    case Kind::both:
      if (is(term.first, 0) || is(term.second, 0)) {
        return truth(false);
      }
      return term.first == term.second ? std::optional<Index>(term.first) : other_than(-1);
    default:
      return std::nullopt;
  }
}

Index TermTable::add(const Term& term) {
  if (const std::optional<Index> simpler = simplified(term)) {
    return *simpler;
  }
  if (const auto found = indices_.find(term); found != indices_.end()) {
    return found->second;
  }
  Entry entry{term};
  visit_operands(entry.term, [&](std::int64_t index) {
    const Entry& operand = entries_[index];
    entry.depth = std::max(entry.depth, operand.depth + 1);
    entry.determined = entry.determined && operand.determined;
    if (entry.varies_in == nullptr || entry.varies_in->contains(operand.varies_in)) {
      entry.varies_in = operand.varies_in;
    }
  });
  return indices_[term] = entry.depth > greatest_depth ? unknown(term.bits, entry.varies_in) : append(entry);
}

Index TermTable::unknown(std::uint32_t bits, const llvm::Loop* varies_in, scheduler::Interval values) {
  values = values.common({INT64_MIN >> (64 - bits), INT64_MAX >> (64 - bits)});
  return append(
      {.term = {Kind::unknown, bits, values.least, values.greatest}, .varies_in = varies_in, .determined = false});
}

Index TermTable::round(std::uint32_t counter, const llvm::Loop& loop) {
  return append({.term = {Kind::round, 64, counter}, .varies_in = &loop});
}

Index TermTable::compare(Kind kind, Index left, Index right) {
  // To be below the smaller of two is to be below both, which is linear.
  if (const Term bound = (*this)[right]; kind != Kind::equal && bound.kind == Kind::select &&
                                         (*this)[bound.first] == Term{kind, 1, bound.second, bound.third}) {
    return both(add({kind, 1, left, bound.second}), add({kind, 1, left, bound.third}));
  }
  return add({kind, 1, left, right});
}

Index TermTable::select(Index condition, Index if_so, Index if_not) {
  if (if_so == if_not || (*this)[condition].kind == Kind::constant) {
    return is(condition, 0) ? if_not : if_so;
  }
  if ((*this)[if_so].bits > 1) {
    return add({Kind::select, (*this)[if_so].bits, condition, if_so, if_not});
  }
  if (is(if_so, -1) || is(if_not, -1)) {
    return is(if_so, -1) ? either(condition, if_not) : either(negate(condition), if_so);
  }
  const Index when_so = both(condition, if_so);
  return either(when_so, both(negate(condition), if_not));
}

Index TermTable::a_round_earlier(Index term, Index round) {
  std::map<Index, Index> replacements{{round, apply(Kind::add, round, constant(64, -1))}};
  return substitute(term, *varies_in(round), replacements);
}

Index TermTable::substitute(Index term, const llvm::Loop& loop, std::map<Index, Index>& replacements) {
  if (!loop.contains(varies_in(term))) {
    return term;
  }
  if (const auto found = replacements.find(term); found != replacements.end()) {
    return found->second;
  }
  Term changed = (*this)[term];
  visit_operands(changed, [&](std::int64_t& operand) { operand = substitute(operand, loop, replacements); });
  return replacements[term] = changed.operand_count() == 0 ? unknown(changed.bits, &loop) : add(changed);
}

std::vector<Term> TermTable::extract(std::span<scheduler::AccessFormula> accesses) const {
  std::vector<Term> terms;
  std::map<Index, Index> kept;
  const auto keep = [&](const auto& self, Index index) -> Index {
    if (const auto found = kept.find(index); found != kept.end()) {
      return found->second;
    }
    Term term = (*this)[index];
    visit_operands(term, [&](std::int64_t& operand) { operand = self(self, operand); });
    terms.push_back(term);
    return kept[index] = terms.size() - 1;
  };
  for (scheduler::AccessFormula& access : accesses) {
    for (Index* term : {&access.offset, &access.bytes, &access.condition}) {
      *term = keep(keep, *term);
    }
  }
  return terms;
}

}  // namespace tandem::kernels
