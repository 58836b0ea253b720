#include "scheduler/formulas/evaluator.hpp"

#include "scheduler/pattern.hpp"

namespace tandem::scheduler {
namespace {

using Kind = Term::Kind;

constexpr std::size_t most_steps = 20'000;

}  // namespace

void Evaluator::begin(std::span<const Term> terms, const LaunchValues& launch, std::string_view arguments) {
  terms_ = terms;
  launch_ = launch;
  arguments_ = arguments;
  fuel_ = most_steps;
  limits_.clear();
  domain_.reset();
  for (Variable dimension = 0; dimension < 3; ++dimension) {
    domain_.set(dimension, {0, static_cast<std::int64_t>(launch.groups[dimension] - 1)});
    domain_.set(Stride::first_local_id + dimension, {0, static_cast<std::int64_t>(launch.group_size[dimension] - 1)});
  }
  ++epoch_;
  slots_.resize(std::max(slots_.size(), terms.size()));
  for (TermIndex term = 0; term < terms.size(); ++term) {
    Slot& slot = slots_[term];
    slot.value = compute(terms[term]);
    slot.epoch = slot.value.exact() && !slot.value.sum.has_quotients() ? always : epoch_;
  }
}

void Evaluator::roll_back(Mark mark) {
  domain_.roll_back(mark.domain);
  limits_.resize(mark.limits);
  conditions_changed();
}

void Evaluator::pin(Variable counter, std::int64_t value) {
  domain_.narrow(counter, {value, value});
  conditions_changed();
}

const Approximation& Evaluator::value(TermIndex term) {
  static const Approximation nothing_known = Approximation::between(any_number);
  Slot& slot = slots_[term];
  if (slot.epoch != always && slot.epoch != epoch_) {
    if (in_arm_ || !spend()) {
      return nothing_known;
    }
    slot.value = compute(terms_[term]);
    slot.epoch = epoch_;
    if (std::ranges::count(limits_, term, &Limit::term) > 0) {
      slot.value = settled(term);
    }
  }
  return slot.value;
}

Approximation Evaluator::settled(TermIndex term) {
  Approximation result = arithmetic(term).settle(value(term));
  for (const Limit& limit : limits_) {
    if (const Interval common = result.hull.common(limit.values); limit.term == term && !common.empty()) {
      result = result.sum.empty() ? Approximation::between(common) : Approximation{result.sum, result.rest, common};
    }
  }
  return result;
}

Approximation Evaluator::input(const Term& term) const {
  const auto dimension = static_cast<Variable>(term.first);
  const std::uint64_t group_size = launch_.group_size.at(dimension);
  const auto counted = [&](std::uint64_t start, std::uint64_t per_group, bool with_local_id) {
    Approximation id{.rest = Approximation::constant(start).rest};
    if (per_group != 0 && launch_.groups[dimension] > 1) {
      id.sum.append({dimension, static_cast<std::int64_t>(per_group)});
    }
    if (with_local_id && group_size > 1) {
      id.sum.append({Stride::first_local_id + dimension, 1});
    }
    return id;
  };
  switch (term.kind) {
    case Kind::global_id:
      return counted(launch_.global_offset[dimension] + (launch_.first_group[dimension] * group_size), group_size,
                     true);
    case Kind::local_id:
      return counted(0, 0, true);
    case Kind::group_id:
      return counted(launch_.first_group[dimension], 1, false);
    case Kind::global_size:
      return Approximation::constant(launch_.global_size[dimension]);
    case Kind::group_size:
      return Approximation::constant(group_size);
    case Kind::group_count:
      return Approximation::constant(launch_.global_size[dimension] / group_size);
    case Kind::global_offset:
      return Approximation::constant(launch_.global_offset[dimension]);
    default:
      return Approximation::constant(launch_.dimensions);
  }
}

Approximation Evaluator::compute(const Term& term) {
  switch (term.kind) {
    case Kind::constant:
      return Approximation::constant(term.first);
    case Kind::unknown:
      return Approximation::between({term.first, term.second});
    case Kind::argument:
      return Approximation::constant(read_argument(arguments_, term.first, term.bits / 8));
    case Kind::round:
      return {.sum = Linear({static_cast<Variable>(term.first), 1})};
    case Kind::resize:
      return term.bits > terms_[term.first].bits ? settled(term.first) : value(term.first);
    case Kind::zero_extend:
      return arithmetic(term.first).zero_extend(value(term.first));
    case Kind::select:
      return choose(term);
    case Kind::negate:
    case Kind::less:
    case Kind::less_unsigned:
    case Kind::equal:
    case Kind::both:
    case Kind::in_loop: {
      const std::optional<bool> holds = decide(term);
      return Approximation::between({holds == true ? 1 : 0, holds == false ? 0 : 1});
    }
    default:
      return term.operand_count() == 0
                 ? input(term)
                 : Arithmetic(domain_, term.bits).apply(term.kind, value(term.first), value(term.second));
  }
}

// The result takes the sum of one arm, and its rest covers how far the other arm is from that where it is chosen.
Approximation Evaluator::choose(const Term& selection) {
  if (const std::optional<bool> holds = truth(selection.first)) {
    return value(*holds ? selection.second : selection.third);
  }
  std::array<Approximation, 2> candidates{Approximation{value(selection.second).sum, {}, {}},
                                          Approximation{value(selection.third).sum, {}, {}}};
  in_arm_ = true;
  for (const bool holds : {true, false}) {
    const Mark outside = mark();
    assume(selection.first, holds);
    const Approximation arm = settled(holds ? selection.second : selection.third);
    for (Approximation& candidate : domain_.empty() ? std::span<Approximation>() : candidates) {
      Linear apart = arm.sum;
      const bool is_linear = apart.add(candidate.sum, -1);
      const Bounds distance = domain_.bounds(apart) + Bounds::of(arm.rest);
      candidate.rest = candidate.rest.hull(is_linear && distance.fits() ? distance.clamped() : any_number);
      candidate.hull = candidate.hull.hull(arm.hull);
    }
    roll_back(outside);
  }
  in_arm_ = false;
  const Approximation best =
      std::ranges::min(candidates, {}, [](const Approximation& each) { return Bounds::of(each.rest).width(); });
  return best.hull.empty() ? Approximation::between(any_number) : best;
}

}  // namespace tandem::scheduler
