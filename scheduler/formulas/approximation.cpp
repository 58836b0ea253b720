#include "scheduler/formulas/approximation.hpp"

#include <bit>
#include <functional>

namespace tandem::scheduler {
namespace {

using Kind = Term::Kind;

/// What wrapping takes from each of the values to bring it into the window, if that is the same for all.
std::optional<Wide> common_wrap(Bounds values, Interval window, std::uint32_t bits) {
  if (window.least <= values.least && values.greatest <= window.greatest) {
    return 0;
  }
  const Wide wrap = ((values.least - window.least) >> bits) << bits;
  return values.greatest - wrap <= window.greatest ? std::optional(wrap) : std::nullopt;
}

Interval wrapped(Bounds values, Interval window = any_number, std::uint32_t bits = 64) {
  const std::optional<Wide> wrap = common_wrap(values, window, bits);
  return wrap ? (values - Bounds{*wrap, *wrap}).clamped() : window;
}

/// For an operation that is monotonic in each operand.
template <typename Operation>
Approximation at_corners(Interval left, Interval right, Operation operation) {
  const auto [least, greatest] =
      std::minmax({operation(Wide{left.least}, right.least), operation(Wide{left.least}, right.greatest),
                   operation(Wide{left.greatest}, right.least), operation(Wide{left.greatest}, right.greatest)});
  return Approximation::between(wrapped({least, greatest}));
}

Bounds divided_down(Bounds values, std::int64_t divisor) {
  return {floor_divide(values.least, divisor), floor_divide(values.greatest, divisor)};
}

Approximation with_hull(Approximation value, Interval hull) {
  value.hull = hull;
  return value;
}

/// Whether all the bits that `small` may have lie below all that `large` may have.
bool lies_below(const Approximation& small, const Approximation& large) {
  auto bits = static_cast<std::uint64_t>(large.rest.least);
  for (const Summand& summand : large.sum.summands()) {
    bits |= summand.factor;
  }
  return large.exact() && small.hull.least >= 0 &&
         std::bit_width(static_cast<std::uint64_t>(small.hull.greatest)) <=
             static_cast<unsigned>(std::countr_zero(bits));
}

}  // namespace

Approximation Approximation::constant(std::uint64_t value) {
  return between({static_cast<std::int64_t>(value), static_cast<std::int64_t>(value)});
}

Interval Arithmetic::all_signed() const { return {INT64_MIN >> (64 - bits_), INT64_MAX >> (64 - bits_)}; }

Approximation Arithmetic::settle_in(Interval window, const Approximation& value) const {
  const Interval hull = wrapped(Bounds::of(value.hull), window, bits_);
  const Bounds values = domain_.bounds(value.sum) + Bounds::of(value.rest);
  const std::optional<Wide> wrap = common_wrap(values, window, bits_);
  const Bounds shift{wrap.value_or(0), wrap.value_or(0)};
  const Bounds rest = Bounds::of(value.rest) - shift;
  const Interval common = hull.common((values - shift).clamped());
  if (!wrap || !rest.fits() || common.empty()) {
    return Approximation::between(hull);
  }
  return common.single() || value.sum.empty() ? Approximation::between(common)
                                              : Approximation{value.sum, rest.clamped(), common};
}

Approximation Arithmetic::settle(const Approximation& value) const { return settle_in(all_signed(), value); }

Approximation Arithmetic::zero_extend(const Approximation& value) const {
  return bits_ < 64 ? settle_in({0, INT64_MAX >> (63 - bits_)}, value) : settle(value);
}

Approximation Arithmetic::add(const Approximation& left, const Approximation& right, std::int64_t times) const {
  Approximation total{left.sum, wrapped(Bounds::of(left.rest) + (Bounds::of(right.rest) * times))};
  if (!total.sum.add(right.sum, times)) {
    total = Approximation::between(any_number);
  }
  if (!total.exact() || total.sum.has_quotients()) {
    total.hull = wrapped(Bounds::of(settle(left).hull) + (Bounds::of(settle(right).hull) * times));
  }
  return total;
}

Approximation Arithmetic::difference(const Approximation& left, const Approximation& right) const {
  const Bounds values = Bounds::of(left.hull) - Bounds::of(right.hull);
  Approximation result{left.sum, wrapped(Bounds::of(left.rest) - Bounds::of(right.rest)), values.clamped()};
  return values.fits() && result.sum.add(right.sum, -1) ? Arithmetic(domain_, 64).settle(result)
                                                        : Approximation::between(values.clamped());
}

Approximation Arithmetic::multiply(const Approximation& left, const Approximation& right) const {
  const Interval right_values = settle(right).hull;
  if (right_values.single()) {
    return add({}, left, right_values.least);
  }
  const Interval left_values = settle(left).hull;
  return left_values.single() ? add({}, right, left_values.least)
                              : at_corners(left_values, right_values, std::multiplies());
}

Arithmetic::Division Arithmetic::divide_down(const Approximation& dividend, std::int64_t divisor) const {
  const Interval quotients = divided_down(Bounds::of(dividend.hull), divisor).clamped();
  Approximation quotient = Approximation::between(quotients);
  if (!quotients.single()) {
    Linear whole;
    Linear part;
    for (const auto [variable, factor] : dividend.sum.summands()) {
      if (factor % divisor == 0) {
        whole.append({variable, factor / divisor});
      } else {
        part.append({variable, factor});
      }
    }
    if (const Bounds rest = divided_down(domain_.bounds(part) + Bounds::of(dividend.rest), divisor); rest.fits()) {
      quotient = {whole, rest.clamped(), quotients};
      const bool has_name = !quotient.exact() && dividend.exact() &&
                            Interval{-Domain::farthest, Domain::farthest}.contains(quotient.rest);
      const auto variable = has_name ? domain_.quotient(part, dividend.rest.least, divisor) : std::nullopt;
      if (variable && whole.add(Linear({*variable, 1}), 1)) {
        domain_.narrow(*variable, quotient.rest);
        quotient = {whole, {0, 0}, quotients};
      }
    }
  }
  const Interval remainders{0, divisor - 1};
  return {quotient, quotient.exact() ? with_hull(add(dividend, quotient, -divisor), remainders)
                                     : Approximation::between(remainders)};
}

Arithmetic::Division Arithmetic::divide(const Approximation& dividend, Interval divisor) const {
  if (divisor.least > 0 && divisor.single() && (dividend.hull.least >= 0 || divisor.least == 1)) {
    return divide_down(dividend, divisor.least);
  }
  if (divisor.single() && dividend.hull.single() && divisor.least != 0) {
    return {at_corners(dividend.hull, divisor, std::divides()), at_corners(dividend.hull, divisor, std::modulus())};
  }
  if (divisor.least <= 0) {
    return {anything(), anything()};
  }
  return {at_corners(dividend.hull, divisor, std::divides()),
          Approximation::between({std::clamp<std::int64_t>(dividend.hull.least, 1 - divisor.greatest, 0),
                                  std::clamp<std::int64_t>(dividend.hull.greatest, 0, divisor.greatest - 1)})};
}

// Only operands of 64 bits can still be negative here, and they stand for numbers from 2^63 up.
Arithmetic::Division Arithmetic::divide_unsigned(const Approximation& dividend, Interval divisor) const {
  if (dividend.hull.least >= 0 && divisor.least > 0) {
    return Arithmetic(domain_, 64).divide(dividend, divisor);
  }
  if (const auto by = static_cast<std::uint64_t>(divisor.least);
      dividend.hull.single() && divisor.single() && by != 0) {
    const auto number = static_cast<std::uint64_t>(dividend.hull.least);
    return {Approximation::constant(number / by), Approximation::constant(number % by)};
  }
  if (divisor.least <= 0) {
    return {anything(), anything()};
  }
  return {Approximation::between(wrapped({0, UINT64_MAX / divisor.least})),
          Approximation::between({0, divisor.greatest - 1})};
}

Approximation Arithmetic::shift(Kind operation, const Approximation& value, Interval places) const {
  if (!Interval{0, std::min<std::int64_t>(bits_ - 1, 63)}.contains(places)) {
    return anything();
  }
  const Interval powers = wrapped({Wide{1} << places.least, Wide{1} << places.greatest});
  if (operation == Kind::shift_left) {
    return powers.single() ? add({}, value, powers.least) : multiply(value, Approximation::between(powers));
  }
  if (operation == Kind::shift_right_unsigned) {
    return divide_unsigned(zero_extend(value), powers).quotient;
  }
  const Approximation settled = settle(value);
  return powers.single() && powers.least > 0
             ? divide_down(settled, powers.least).quotient
             : at_corners(settled.hull, places, [](Wide number, std::int64_t by) { return number >> by; });
}

Approximation Arithmetic::bit_and(const Approximation& left, const Approximation& right) const {
  if (left.hull.single()) {
    return right.hull.single() ? Approximation::constant(left.hull.least & right.hull.least) : bit_and(right, left);
  }
  if (lies_below(left, right) || lies_below(right, left)) {
    return Approximation::constant(0);
  }
  // A mask with one run of ones takes the difference of two remainders.
  if (const std::int64_t mask = right.hull.least; right.hull.single() && mask != 0 && mask != INT64_MIN) {
    const std::int64_t lowest = mask & -mask;
    const std::uint64_t above = static_cast<std::uint64_t>(mask) + lowest;
    if (above == 0) {
      return add(left, divide_down(left, lowest).remainder, -1);
    }
    if (std::has_single_bit(above) && above <= INT64_MAX) {
      const Approximation low_bits = divide_down(left, static_cast<std::int64_t>(above)).remainder;
      return lowest == 1 ? low_bits : with_hull(add(low_bits, divide_down(left, lowest).remainder, -1), {0, mask});
    }
  }
  const auto ceiling = [](Interval values) { return values.least < 0 ? INT64_MAX : values.greatest; };
  return left.hull.least < 0 && right.hull.least < 0
             ? anything()
             : Approximation::between({0, std::min(ceiling(left.hull), ceiling(right.hull))});
}

// a + b counts the common bits twice.
Approximation Arithmetic::bit_or(const Approximation& left, const Approximation& right, bool exclusive) const {
  Approximation result = settle(add(add(left, right, 1), bit_and(left, right), exclusive ? -2 : -1));
  if (left.hull.least >= 0 && right.hull.least >= 0) {
    const auto width = std::bit_width(static_cast<std::uint64_t>(left.hull.greatest | right.hull.greatest));
    if (const Interval common = result.hull.common({0, INT64_MAX >> (63 - width)}); !common.empty()) {
      result.hull = common;
    }
  }
  return result;
}

Approximation Arithmetic::apply(Kind operation, const Approximation& left, const Approximation& right) const {
  switch (operation) {
    case Kind::add:
      return add(left, right, 1);
    case Kind::subtract:
      return add(left, right, -1);
    case Kind::multiply:
      return multiply(left, right);
    case Kind::divide:
      return divide(settle(left), settle(right).hull).quotient;
    case Kind::remainder:
      return divide(settle(left), settle(right).hull).remainder;
    case Kind::divide_unsigned:
      return divide_unsigned(zero_extend(left), zero_extend(right).hull).quotient;
    case Kind::remainder_unsigned:
      return divide_unsigned(zero_extend(left), zero_extend(right).hull).remainder;
    case Kind::bit_and:
      return bit_and(settle(left), settle(right));
    case Kind::bit_or:
    case Kind::bit_xor:
      return bit_or(settle(left), settle(right), operation == Kind::bit_xor);
    default:
      return shift(operation, left, zero_extend(right).hull);
  }
}

}  // namespace tandem::scheduler
