#include "scheduler/formulas/domain.hpp"

#include <cstdlib>
#include <numeric>

namespace tandem::scheduler {
namespace {

/// Keeps multiples of constraints, and their sums, far from overflowing.
constexpr std::int64_t greatest_multiple = std::int64_t{1} << 48;

/// The values whose product with `factor` lies in `products`.
Bounds divided(Bounds products, Wide factor) {
  if (factor < 0) {
    return divided(products * -1, -factor);
  }
  return {ceil_divide(products.least, factor), floor_divide(products.greatest, factor)};
}

/// A sum, as the part that constraints have bounded and the rest.
struct Split {
  Bounds taken;
  Linear rest;
};

/// Takes out the multiple of the constraint that best cancels `pivot`.
std::optional<Split> take_out(const Split& from, const Constraint& constraint, Summand pivot) {
  const std::int64_t factor = from.rest.factor(pivot.variable);
  if (factor == 0) {
    return std::nullopt;
  }
  const Wide size = std::abs(pivot.factor);
  const Wide times = floor_divide(Wide{factor} + (size / 2), size) * (pivot.factor < 0 ? -1 : 1);
  if (times == 0 || times > greatest_multiple || times < -greatest_multiple) {
    return std::nullopt;
  }
  Split split{from.taken + (Bounds::of(constraint.values) * times), from.rest};
  return split.rest.add(constraint.sum, static_cast<std::int64_t>(-times)) ? std::optional(split) : std::nullopt;
}

}  // namespace

std::int64_t Linear::factor(Variable variable) const {
  for (const Summand& summand : summands()) {
    if (summand.variable == variable) {
      return summand.factor;
    }
  }
  return 0;
}

bool Linear::has_quotients() const {
  return std::ranges::any_of(summands(), [](const Summand& summand) { return summand.variable >= counter_count; });
}

bool Linear::add(const Linear& other, std::int64_t times) {
  for (const auto [variable, factor] : times != 0 ? other.summands() : std::span<const Summand>()) {
    std::size_t place = 0;
    while (place < size_ && summands_[place].variable != variable) {
      ++place;
    }
    const Wide total = (Wide{factor} * times) + (place < size_ ? summands_[place].factor : 0);
    if (place == summands_.size() || total <= INT64_MIN || total > INT64_MAX) {
      return false;
    }
    size_ = std::max(size_, place + 1);
    summands_[place] = total != 0 ? Summand{variable, static_cast<std::int64_t>(total)} : summands_[--size_];
  }
  return true;
}

void Domain::reset() {
  std::ranges::fill(std::span(box_).first(counter_count), Interval{0, farthest});
  constraints_.clear();
  quotients_.clear();
  changes_.clear();
  empty_ = false;
}

void Domain::roll_back(Mark mark) {
  for (; changes_.size() > mark.changes; changes_.pop_back()) {
    box_[changes_.back().variable] = changes_.back().before;
  }
  constraints_.resize(mark.constraints);
  empty_ = mark.empty;
}

Bounds Domain::box_bounds(const Linear& sum) const {
  Bounds total;
  for (const auto [variable, factor] : sum.summands()) {
    total = total + (Bounds::of(box_[variable]) * factor);
  }
  return total;
}

// Any multiple of a constraint may be taken out of the sum and bounded by that constraint. This tries each constraint
// alone, and also gathers those that help one after another, as the guards on x and y do for y * n + x.
Bounds Domain::bounds(const Linear& sum) const {
  Bounds best = box_bounds(sum);
  if (sum.summands().size() < 2 || (constraints_.empty() && quotients_.empty())) {
    return best;
  }
  const Split whole{{}, sum};
  std::optional<Split> gathered;
  Wide gathered_width = best.width();
  const auto attempt = [&](const std::optional<Split>& split, bool gathers) {
    if (!split) {
      return;
    }
    const Bounds found = split->taken + box_bounds(split->rest);
    if (found.least <= best.greatest && best.least <= found.greatest) {
      best = {std::max(best.least, found.least), std::min(best.greatest, found.greatest)};
    }
    if (gathers && found.width() <= gathered_width) {
      gathered = split;
      gathered_width = found.width();
    }
  };
  const auto use = [&](const Constraint& constraint, Summand pivot) {
    if (gathered) {
      attempt(take_out(*gathered, constraint, pivot), true);
    }
    attempt(take_out(whole, constraint, pivot), !gathered);
  };
  for (std::size_t index = quotients_.size(); index-- > 0;) {
    use(quotients_[index].remainder, {static_cast<Variable>(counter_count + index), -quotients_[index].divisor});
  }
  for (std::size_t index = constraints_.size(); index-- > 0;) {
    if (const auto summands = constraints_[index].sum.summands(); summands.size() > 1) {
      use(constraints_[index], std::ranges::max(summands, {}, [](Summand each) { return std::abs(each.factor); }));
    }
  }
  return best;
}

void Domain::set(Variable variable, Interval values) {
  if (box_[variable] != values) {
    changes_.push_back({variable, box_[variable]});
    box_[variable] = values;
  }
}

void Domain::narrow(Variable variable, Interval values) {
  if (const Interval common = box_[variable].common(values); common.empty()) {
    clear();
  } else {
    set(variable, common);
  }
}

bool Domain::require(const Linear& sum, Bounds values) {
  const Bounds possible = bounds(sum);
  std::int64_t divisor = 0;
  for (const Summand& summand : sum.summands()) {
    divisor = std::gcd(divisor, summand.factor);
  }
  values = {std::max(values.least, possible.least), std::min(values.greatest, possible.greatest)};
  values = divided(values, std::max<std::int64_t>(divisor, 1));
  if (values.least > values.greatest) {
    clear();
    return true;
  }
  if (sum.empty() || !values.fits()) {
    return sum.empty();
  }
  Constraint constraint{{}, values.clamped()};
  for (const auto [variable, factor] : sum.summands()) {
    constraint.sum.append({variable, factor / divisor});
  }
  narrow_box(constraint);
  if (const Summand first = constraint.sum.summands()[0]; sum.summands().size() == 1 && sum.has_quotients()) {
    const Quotient& quotient = quotients_[first.variable - counter_count];
    return require(quotient.dividend,
                   (values * first.factor * quotient.divisor) + Bounds::of(quotient.remainder.values));
  }
  constraints_.push_back(constraint);
  return true;
}

void Domain::narrow_box(const Constraint& constraint) {
  const auto summands = constraint.sum.summands();
  for (int pass = summands.size() > 1 ? 2 : 1; pass > 0; --pass) {
    for (const auto [variable, factor] : summands) {
      const Bounds all = box_bounds(constraint.sum);
      const Bounds own = Bounds::of(box_[variable]) * factor;
      const Bounds others{all.least - own.least, all.greatest - own.greatest};
      narrow(variable, divided(Bounds::of(constraint.values) - others, factor).clamped());
    }
  }
}

std::optional<Variable> Domain::quotient(const Linear& sum, std::int64_t constant, std::int64_t divisor) {
  // (i / m) / n is i / (m * n).
  if (const auto only = sum.summands();
      only.size() == 1 && sum.has_quotients() && only[0].factor == 1 && constant == 0) {
    const Quotient inner = quotients_[only[0].variable - counter_count];
    if (std::int64_t product = 0; !__builtin_mul_overflow(inner.divisor, divisor, &product)) {
      return quotient(inner.dividend, inner.constant, product);
    }
  }
  const Bounds remainders = Bounds{0, divisor - 1} - Bounds{constant, constant};
  if (!remainders.fits()) {
    return std::nullopt;
  }
  const auto is_same = [&](const Quotient& known) {
    Linear difference = known.dividend;
    return known.divisor == divisor && known.constant == constant && difference.add(sum, -1) && difference.empty();
  };
  const auto found = std::ranges::find_if(quotients_, is_same);
  const auto variable = static_cast<Variable>(counter_count + (found - quotients_.begin()));
  if (found == quotients_.end()) {
    Linear remainder = sum;
    if (quotients_.size() == most_quotients || !remainder.add(Linear({variable, divisor}), -1)) {
      return std::nullopt;
    }
    quotients_.push_back({sum, constant, divisor, {remainder, remainders.clamped()}});
    box_[variable] = {-farthest, farthest};
  }
  return variable;
}

bool Domain::remove_quotients(Linear& sum, Bounds& rest) const {
  for (std::size_t index = quotients_.size(); index-- > 0;) {
    const auto variable = static_cast<Variable>(counter_count + index);
    const auto loose = [&](const Split& split) {
      return split.taken + (Bounds::of(box_[variable]) * split.rest.factor(variable));
    };
    Split split{rest, sum};
    if (const auto other = take_out(split, quotients_[index].remainder, {variable, -quotients_[index].divisor});
        other && loose(*other).width() <= loose(split).width()) {
      split = *other;
    }
    sum = split.rest;
    rest = loose(split);
    if (!rest.fits() || !sum.add(Linear({variable, 1}), -sum.factor(variable))) {
      return false;
    }
  }
  return true;
}

}  // namespace tandem::scheduler
