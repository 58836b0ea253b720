// Machine arithmetic on values that are known only roughly.
#pragma once

#include "scheduler/formulas/domain.hpp"

namespace tandem::scheduler {

inline constexpr Interval any_number{INT64_MIN, INT64_MAX};

/// At each point of a domain, a value equals `sum` plus some number in `rest`, and it also equals some number in
/// `hull`. So max(y - 1, 0) is y + [-1, 0], and at least 0.
///
/// Both hold modulo 2 to the power of the value's width, so that overflow on the way to a small result loses nothing.
/// In a *settled* estimate, both hold for the value as a plain signed number, and the hull is as narrow as is known.
struct Estimate {
  Linear sum = {};
  Interval rest{0, 0};
  Interval hull = any_number;

  static Estimate constant(std::uint64_t value);
  /// Settled.
  static Estimate between(Interval values) { return {.rest = values, .hull = values}; }
  [[nodiscard]] bool exact() const { return rest.single(); }
};

class Arithmetic {
 public:
  /// For values of `bits` bits.
  Arithmetic(Domain& domain, std::uint32_t bits) : domain_(domain), bits_(bits) {}

  [[nodiscard]] Estimate settle(const Estimate& value) const;
  [[nodiscard]] Estimate zero_extend(const Estimate& value) const;
  /// For the kinds from `add` to `bit_xor`.
  [[nodiscard]] Estimate apply(Term::Kind operation, const Estimate& left, const Estimate& right) const;
  /// Of settled values, without wrapping. It is settled too, except that it saturates at 64 bits.
  [[nodiscard]] Estimate difference(const Estimate& left, const Estimate& right) const;

 private:
  struct Division {
    Estimate quotient;
    Estimate remainder;
  };

  [[nodiscard]] Interval all_signed() const;
  [[nodiscard]] Estimate anything() const { return Estimate::between(all_signed()); }
  [[nodiscard]] Estimate settle_in(Interval window, const Estimate& value) const;
  [[nodiscard]] Estimate add(const Estimate& left, const Estimate& right, std::int64_t times) const;
  [[nodiscard]] Estimate multiply(const Estimate& left, const Estimate& right) const;
  [[nodiscard]] Estimate shift(Term::Kind operation, const Estimate& value, Interval places) const;
  // These take settled values.
  [[nodiscard]] Division divide_down(const Estimate& dividend, std::int64_t divisor) const;
  [[nodiscard]] Division divide(const Estimate& dividend, Interval divisor) const;
  [[nodiscard]] Division divide_unsigned(const Estimate& dividend, Interval divisor) const;
  [[nodiscard]] Estimate bit_and(const Estimate& left, const Estimate& right) const;
  [[nodiscard]] Estimate bit_or(const Estimate& left, const Estimate& right, bool exclusive) const;

  Domain& domain_;
  std::uint32_t bits_;
};

}  // namespace tandem::scheduler
