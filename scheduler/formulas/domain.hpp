// The values of a launch's counters at which some code runs: a box, cut down by linear constraints.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/arithmetic.hpp"
#include "scheduler/reach.hpp"

namespace tandem::scheduler {

/// An interval with room for products of 64-bit numbers.
struct Bounds {
  Wide least = 0;
  Wide greatest = 0;

  static Bounds of(Interval values) { return {values.least, values.greatest}; }
  [[nodiscard]] Wide width() const { return greatest - least; }
  [[nodiscard]] bool fits() const { return INT64_MIN <= least && greatest <= INT64_MAX; }
  /// Each end is moved to the nearest 64-bit number.
  [[nodiscard]] Interval clamped() const {
    return {static_cast<std::int64_t>(std::clamp<Wide>(least, INT64_MIN, INT64_MAX)),
            static_cast<std::int64_t>(std::clamp<Wide>(greatest, INT64_MIN, INT64_MAX))};
  }
  Bounds operator+(Bounds other) const { return {least + other.least, greatest + other.greatest}; }
  Bounds operator-(Bounds other) const { return {least - other.greatest, greatest - other.least}; }
  Bounds operator*(Wide factor) const {
    return factor < 0 ? Bounds{greatest * factor, least * factor} : Bounds{least * factor, greatest * factor};
  }
};

/// A counter, or from counter_count on a quotient.
using Variable = std::uint32_t;

struct Summand {
  Variable variable = 0;
  std::int64_t factor = 0;
};

/// A sum of variables times factors. No variable comes twice, and no factor is 0 or the least 64-bit number.
class Linear {
 public:
  Linear() = default;
  explicit Linear(Summand only) { append(only); }

  [[nodiscard]] std::span<const Summand> summands() const { return {summands_.data(), size_}; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::int64_t factor(Variable variable) const;
  [[nodiscard]] bool has_quotients() const;

  /// For a variable that it lacks, while there is room.
  void append(Summand summand) { summands_.at(size_++) = summand; }
  /// False, with this sum spoilt, if the result has too many summands or too large a factor.
  [[nodiscard]] bool add(const Linear& other, std::int64_t times);

 private:
  std::size_t size_ = 0;
  std::array<Summand, 8> summands_;
};

struct Constraint {
  Linear sum;
  Interval values;
};

/// Holds all the points that it stands for, and maybe more. Changes can be taken back.
class Domain {
 public:
  /// No variable's size exceeds this. A loop is taken never to run so many rounds.
  static constexpr std::int64_t farthest = std::int64_t{1} << 60;

  struct Mark {
    std::size_t changes;
    std::size_t constraints;
    bool empty;
  };

  /// Leaves each counter free from 0 up.
  void reset();
  [[nodiscard]] Mark mark() const { return {changes_.size(), constraints_.size(), empty_}; }
  void roll_back(Mark mark);

  /// Whether it is known to have no points. Its other answers are then meaningless, but no interval is empty.
  [[nodiscard]] bool empty() const { return empty_; }
  [[nodiscard]] Interval box(Variable variable) const { return box_[variable]; }
  /// All that require() has accepted, or their equivalents.
  [[nodiscard]] std::span<const Constraint> constraints() const { return constraints_; }
  [[nodiscard]] Bounds bounds(const Linear& sum) const;
  /// Ignores the constraints.
  [[nodiscard]] Bounds box_bounds(const Linear& sum) const;

  void clear() { empty_ = true; }
  void set(Variable variable, Interval values);
  void narrow(Variable variable, Interval values);
  /// False if the numbers are too large, so that the constraint is ignored.
  bool require(const Linear& sum, Bounds values);

  /// The variable that is (sum + constant) / divisor, rounded down, and so ties a quotient to its remainder. Nothing if
  /// there are too many.
  std::optional<Variable> quotient(const Linear& sum, std::int64_t constant, std::int64_t divisor);
  /// Rewrites `sum + rest` in counters alone, with as narrow a rest as it finds. False if the numbers grow too large.
  [[nodiscard]] bool remove_quotients(Linear& sum, Bounds& rest) const;

 private:
  static constexpr std::size_t most_quotients = 16;

  struct Quotient {
    Linear dividend;
    std::int64_t constant;
    std::int64_t divisor;
    /// On the dividend's sum less the divisor times the quotient.
    Constraint remainder;
  };
  struct Change {
    Variable variable;
    Interval before;
  };

  void narrow_box(const Constraint& constraint);

  std::array<Interval, counter_count + most_quotients> box_;
  std::vector<Constraint> constraints_;
  std::vector<Quotient> quotients_;
  std::vector<Change> changes_;
  bool empty_ = false;
};

}  // namespace tandem::scheduler
