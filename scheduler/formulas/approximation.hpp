// Machine arithmetic on values that are known only roughly.
#pragma once

#include "scheduler/formulas/domain.hpp"

namespace tandem::scheduler {

inline constexpr Interval any_number{INT64_MIN, INT64_MAX};

/// At each point of a domain, a value equals `sum` plus some number in `rest`, and it also equals some number in
/// `hull`. So max(y - 1, 0) is y + [-1, 0], and at least 0.
///
/// Both hold modulo 2 to the power of the value's width, so that overflow on the way to a small result loses nothing.
/// In a *settled* one, both hold for the value as a plain signed number, and the hull is as narrow as is known.
struct Approximation {
  Linear sum = {};
  Interval rest{0, 0};
  Interval hull = any_number;

  static Approximation constant(std::uint64_t value);
  /// Settled.
  static Approximation between(Interval values) { return {.rest = values, .hull = values}; }
  [[nodiscard]] bool exact() const { return rest.single(); }
};

class Arithmetic {
 public:
  /// For values of `bits` bits.
  Arithmetic(Domain& domain, std::uint32_t bits) : domain_(domain), bits_(bits) {}

  [[nodiscard]] Approximation settle(const Approximation& value) const;
  [[nodiscard]] Approximation zero_extend(const Approximation& value) const;
  /// For the kinds from `add` to `bit_xor`.
  [[nodiscard]] Approximation apply(Term::Kind operation, const Approximation& left, const Approximation& right) const;
  /// Of settled values, without wrapping. It is settled too, except that it saturates at 64 bits.
  [[nodiscard]] Approximation difference(const Approximation& left, const Approximation& right) const;

 private:
  struct Division {
    Approximation quotient;
    Approximation remainder;
  };

  [[nodiscard]] Interval all_signed() const;
  [[nodiscard]] Approximation anything() const { return Approximation::between(all_signed()); }
  [[nodiscard]] Approximation settle_in(Interval window, const Approximation& value) const;
  [[nodiscard]] Approximation add(const Approximation& left, const Approximation& right, std::int64_t times) const;
  [[nodiscard]] Approximation multiply(const Approximation& left, const Approximation& right) const;
  [[nodiscard]] Approximation shift(Term::Kind operation, const Approximation& value, Interval places) const;
  // These take settled values.
  [[nodiscard]] Division divide_down(const Approximation& dividend, std::int64_t divisor) const;
  [[nodiscard]] Division divide(const Approximation& dividend, Interval divisor) const;
  [[nodiscard]] Division divide_unsigned(const Approximation& dividend, Interval divisor) const;
  [[nodiscard]] Approximation bit_and(const Approximation& left, const Approximation& right) const;
  [[nodiscard]] Approximation bit_or(const Approximation& left, const Approximation& right, bool exclusive) const;

  Domain& domain_;
  std::uint32_t bits_;
};

}  // namespace tandem::scheduler
