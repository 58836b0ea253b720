// The part of Evaluator that decides conditions, assumes them, and counts the rounds of loops.
#include <cstdlib>

#include "scheduler/formulas/evaluator.hpp"

namespace tandem::scheduler {
namespace {

using Kind = Term::Kind;

constexpr Interval negative{INT64_MIN, -1};
constexpr Interval not_negative{0, INT64_MAX};

std::optional<bool> lies_in(Interval values, Interval allowed) {
  if (allowed.contains(values)) {
    return true;
  }
  return allowed.common(values).empty() ? std::optional(false) : std::nullopt;
}

std::optional<bool> less_unsigned(Interval left, Interval right, Interval difference) {
  const std::optional<bool> left_is_large = lies_in(left, negative);
  const std::optional<bool> right_is_large = lies_in(right, negative);
  const std::optional<bool> less = lies_in(difference, negative);
  if (left_is_large && right_is_large) {
    return left_is_large == right_is_large ? less : right_is_large;
  }
  if (less == false && (right_is_large == false || left_is_large == true)) {
    return false;
  }
  return less == true && (left_is_large == false || right_is_large == true) ? less : std::nullopt;
}

}  // namespace

std::optional<bool> Evaluator::truth(TermIndex condition) {
  const Interval values = arithmetic(condition).settle(value(condition)).hull;
  return values.single() ? std::optional(values.least != 0) : std::nullopt;
}

Approximation Evaluator::difference(TermIndex left, TermIndex right) {
  return arithmetic(left).difference(settled(left), settled(right));
}

// Every operand is evaluated, so that choose() can assume the condition.
std::optional<bool> Evaluator::decide(const Term& condition) {
  switch (condition.kind) {
    case Kind::negate: {
      const std::optional<bool> holds = truth(condition.first);
      return holds ? std::optional(!*holds) : std::nullopt;
    }
    case Kind::both: {
      const std::optional<bool> first = truth(condition.first);
      const std::optional<bool> second = truth(condition.second);
      return first == true || second == false ? second : first == false ? first : std::nullopt;
    }
    case Kind::less:
      return lies_in(difference(condition.first, condition.second).hull, negative);
    case Kind::equal:
      return lies_in(difference(condition.first, condition.second).hull, {0, 0});
    case Kind::less_unsigned: {
      const Approximation left = settled(condition.first);
      const Approximation right = settled(condition.second);
      return less_unsigned(left.hull, right.hull, arithmetic(condition.first).difference(left, right).hull);
    }
    default:
      return std::nullopt;
  }
}

bool Evaluator::assume(TermIndex condition, bool holds) {
  if (domain_.empty()) {
    return true;
  }
  if (!spend()) {
    return false;
  }
  const Term& term = terms_[condition];
  if (slots_[condition].epoch != always) {
    const auto [lower, upper] = holds ? std::pair(term.first, term.second) : std::pair(term.second, term.first);
    switch (term.kind) {
      case Kind::negate:
        return assume(term.first, !holds);
      case Kind::both:
        if (holds) {
          const bool first_is_exact = assume(term.first);
          return assume(term.second) && first_is_exact;
        }
        return assume_not_both(term.first, term.second);
      case Kind::less:
        return assume_ordered(lower, upper, holds);
      case Kind::less_unsigned:
        return assume_ordered_unsigned(lower, upper, holds);
      case Kind::equal:
        if (holds) {
          const bool first_is_exact = assume_ordered(term.first, term.second, false);
          return assume_ordered(term.second, term.first, false) && first_is_exact;
        }
        return assume_different(term.first, term.second);
      case Kind::in_loop:
        return holds && !in_arm_ && assume_in_loop(term);
      default:
        break;
    }
  }
  const std::optional<bool> known = truth(condition);
  if (known == !holds) {
    domain_.clear();
  }
  return known.has_value();
}

bool Evaluator::confine(const Approximation& value, Interval allowed) {
  if (const std::optional<bool> inside = lies_in(value.hull, allowed)) {
    if (!*inside) {
      domain_.clear();
    }
    return true;
  }
  if (value.sum.empty()) {
    return false;
  }
  conditions_changed();
  return domain_.require(value.sum, Bounds::of(allowed) - Bounds::of(value.rest)) && value.exact();
}

bool Evaluator::limit(TermIndex term, Interval allowed) {
  if (confine(settled(term), allowed)) {
    return true;
  }
  limits_.push_back({term, allowed});
  conditions_changed();
  return false;
}

bool Evaluator::assume_ordered(TermIndex lower, TermIndex upper, bool strictly) {
  const Approximation low = settled(lower);
  const Approximation high = settled(upper);
  const std::int64_t gap = strictly ? 1 : 0;
  if (confine(arithmetic(lower).difference(high, low), {gap, INT64_MAX})) {
    return true;
  }
  limit(lower, {INT64_MIN, high.hull.greatest - gap});
  limit(upper, {low.hull.least + gap, INT64_MAX});
  return false;
}

// Numbers of one sign are in the same order whether they are signed or not, and negative ones are the larger.
bool Evaluator::assume_ordered_unsigned(TermIndex lower, TermIndex upper, bool strictly) {
  const Approximation low = settled(lower);
  const Approximation high = settled(upper);
  if (not_negative.contains(high.hull) || negative.contains(low.hull)) {
    const bool signs_agree = not_negative.contains(high.hull) ? limit(lower, not_negative) : limit(upper, negative);
    return assume_ordered(lower, upper, strictly) && signs_agree;
  }
  return less_unsigned(low.hull, high.hull, arithmetic(lower).difference(low, high).hull) == true;
}

bool Evaluator::assume_different(TermIndex left, TermIndex right) {
  const Interval apart = difference(left, right).hull;
  if (apart.least >= 0) {
    return assume_ordered(right, left, true);
  }
  return apart.greatest <= 0 && assume_ordered(left, right, true);
}

bool Evaluator::assume_not_both(TermIndex left, TermIndex right) {
  const std::optional<bool> first = truth(left);
  const std::optional<bool> second = truth(right);
  if (first == false || second == false) {
    return true;
  }
  return (first || second) && assume(first ? right : left, false);
}

// ------------------------------------------------------------------------------------------------------------ Loops

template <typename Question>
auto Evaluator::in_rounds(Variable counter, Interval rounds, Question question) {
  const Mark before = mark();
  domain_.set(counter, rounds);
  conditions_changed();
  const auto answer = question();
  roll_back(before);
  return answer;
}

// A round that no work-item goes beyond. Each comparison in the loop's condition suggests one, from how its sides close
// in during the first rounds. That is only a guess, which counts if the condition is then found to fail there.
std::optional<std::int64_t> Evaluator::last_round(Variable counter, TermIndex continues, TermIndex part) {
  const Term& term = terms_[part];
  if (!spend()) {
    return std::nullopt;
  }
  if (term.kind == Kind::negate) {
    return last_round(counter, continues, term.first);
  }
  if (term.kind == Kind::both) {
    const std::optional<std::int64_t> first = last_round(counter, continues, term.first);
    const std::optional<std::int64_t> second = last_round(counter, continues, term.second);
    return first && second ? std::min(first, second) : std::max(first, second);
  }
  if (term.kind != Kind::less && term.kind != Kind::less_unsigned && term.kind != Kind::equal) {
    return std::nullopt;
  }
  const auto apart = [&] { return difference(term.first, term.second); };
  const std::int64_t step = in_rounds(counter, {0, 1}, apart).sum.factor(counter);
  if (step == 0) {
    return std::nullopt;
  }
  const Interval at_first = in_rounds(counter, {0, 0}, apart).hull;
  const Wide distance = std::max<Wide>(step > 0 ? -Wide{at_first.least} : at_first.greatest, 0);
  const auto guess =
      static_cast<std::int64_t>(std::min<Wide>(ceil_divide(distance, std::abs(step)), Domain::farthest - 1));
  for (const std::int64_t round : {guess, guess + 1}) {
    if (in_rounds(counter, {round, round}, [&] { return truth(continues); }) == false) {
      return round;
    }
  }
  return std::nullopt;
}

bool Evaluator::assume_in_loop(const Term& loop) {
  const auto counter = static_cast<Variable>(terms_[loop.first].first);
  const Interval wanted = domain_.box(counter);
  const bool only_first = wanted == Interval{0, 0};
  const std::optional<std::int64_t> last = only_first ? std::nullopt : last_round(counter, loop.second, loop.second);
  if (!last) {
    return only_first;
  }
  bool exact = *last == 0 || in_rounds(counter, {0, *last - 1}, [&] { return truth(loop.second); }) == true;
  const bool first_round_is_tested = !exact && in_rounds(counter, {0, 0}, [&] { return truth(loop.third); }) == true;
  domain_.set(counter, {0, *last});
  conditions_changed();
  if (first_round_is_tested) {
    // Linear constraints that hold in the first round and in this one hold in all between.
    const std::size_t before = domain_.constraints().size();
    exact = assume(loop.third) && std::ranges::none_of(domain_.constraints().subspan(before),
                                                       [](const Constraint& each) { return each.sum.has_quotients(); });
  }
  domain_.narrow(counter, wanted);
  conditions_changed();
  return exact;
}

}  // namespace tandem::scheduler
