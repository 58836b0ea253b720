#include "scheduler/reach.hpp"

#include <algorithm>

namespace tandem::scheduler {
namespace {

__extension__ using Wide = __int128;
using Kind = Term::Kind;

Interval anything(std::uint32_t bits) {
  const auto greatest = static_cast<std::int64_t>((std::uint64_t{1} << (bits - 1)) - 1);
  return {-greatest - 1, greatest};
}

/// An interval survives wrapping only if it moves as a whole.
Interval wrapped(Wide least, Wide greatest, std::uint32_t bits) {
  const Wide turns = (least - anything(bits).least) >> bits;
  least -= turns << bits;
  greatest -= turns << bits;
  return greatest <= anything(bits).greatest
             ? Interval{static_cast<std::int64_t>(least), static_cast<std::int64_t>(greatest)}
             : anything(bits);
}

/// For an operation that is monotonic in each operand.
template <typename Operation>
Interval at_corners(Interval left, Interval right, std::uint32_t bits, Operation operation) {
  const auto [least, greatest] =
      std::minmax({operation(Wide{left.least}, right.least), operation(Wide{left.least}, right.greatest),
                   operation(Wide{left.greatest}, right.least), operation(Wide{left.greatest}, right.greatest)});
  return wrapped(least, greatest, bits);
}

Interval apply_to_one(const Term& term, Interval value, std::uint32_t value_bits) {
  if (term.kind == Kind::count_to) {
    return value.least >= 0 ? Interval{0, value.greatest} : anything(term.bits);
  }
  if (term.kind == Kind::truncate || value.least >= 0) {
    return wrapped(value.least, value.greatest, term.bits);
  }
  const Wide modulus = Wide{1} << value_bits;
  return value.greatest < 0 ? wrapped(value.least + modulus, value.greatest + modulus, term.bits)
                            : wrapped(0, modulus - 1, term.bits);
}

/// For an unsigned result that exceeds neither operand.
Interval below_both(Interval left, Interval right, std::uint32_t bits) {
  if (left.least < 0 && right.least < 0) {
    return anything(bits);
  }
  return {0, std::min(left.least < 0 ? INT64_MAX : left.greatest, right.least < 0 ? INT64_MAX : right.greatest)};
}

Interval apply_to_two(const Term& term, Interval left, Interval right) {
  const bool signs_agree = left.least >= 0 && right.least >= 0;
  const Interval smaller{std::min(left.least, right.least), std::min(left.greatest, right.greatest)};
  const Interval larger{std::max(left.least, right.least), std::max(left.greatest, right.greatest)};
  switch (term.kind) {
    case Kind::add:
      return wrapped(Wide{left.least} + right.least, Wide{left.greatest} + right.greatest, term.bits);
    case Kind::multiply:
      return at_corners(left, right, term.bits, std::multiplies());
    case Kind::divide:
    case Kind::divide_unsigned:
      return right.least > 0 && (signs_agree || term.kind == Kind::divide)
                 ? at_corners(left, right, term.bits, std::divides())
                 : anything(term.bits);
    case Kind::remainder:
      return right.least > 0 ? Interval{std::clamp<std::int64_t>(left.least, 1 - right.greatest, 0),
                                        std::clamp<std::int64_t>(left.greatest, 0, right.greatest - 1)}
                             : anything(term.bits);
    case Kind::bit_and:
      return below_both(left, right, term.bits);
    case Kind::min:
      return smaller;
    case Kind::max:
      return larger;
    case Kind::min_unsigned:
      return signs_agree ? smaller : below_both(left, right, term.bits);
    case Kind::max_unsigned:
      return signs_agree ? larger : left.hull(right);
    case Kind::if_at_most:
      return {left.least, smaller.greatest};
    case Kind::if_at_least:
      return {larger.least, left.greatest};
    case Kind::if_at_most_unsigned:
      return right.least >= 0 ? Interval{std::max<std::int64_t>(left.least, 0), smaller.greatest} : left;
    default:
      return left.hull(right);
  }
}

}  // namespace

Interval Interval::hull(Interval other) const {
  if (empty() || other.empty()) {
    return empty() ? other : *this;
  }
  return {std::min(least, other.least), std::max(greatest, other.greatest)};
}

std::vector<Interval> evaluate(std::span<const Term> terms, const std::function<Interval(const Term&)>& input) {
  std::vector<Interval> values;
  values.reserve(terms.size());
  for (const Term& term : terms) {
    if (term.kind == Kind::within) {
      values.push_back({term.first, term.second});
    } else if (term.kind <= Kind::builtin) {
      values.push_back(input(term));
    } else if (const Interval left = values.at(term.first); term.kind <= Kind::count_to) {
      values.push_back(left.empty() ? left : apply_to_one(term, left, terms[term.first].bits));
    } else {
      const Interval right = values.at(term.second);
      const bool never_runs = term.kind != Kind::either && (left.empty() || right.empty());
      values.push_back(never_runs ? Interval{} : apply_to_two(term, left, right));
    }
  }
  return values;
}

}  // namespace tandem::scheduler
