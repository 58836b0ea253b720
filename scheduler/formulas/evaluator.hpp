#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/formulas/approximation.hpp"

namespace tandem::scheduler {

/// Evaluates formulas over a launch's counters, under conditions that can be assumed and taken back.
///
/// Conditions matter to more than bounds: the unsigned i - 1 is linear only where i > 0. So a term is evaluated again
/// under each set of them, unless it is exact over the whole launch. Past a fixed amount of work, nothing is known.
class Evaluator {
 public:
  struct Mark {
    Domain::Mark domain;
    std::size_t limits;
  };

  /// The terms and arguments must outlive the evaluation. No extent of the box may exceed Domain::farthest.
  void begin(std::span<const Term> terms, const LaunchValues& launch, std::string_view arguments);

  [[nodiscard]] const Domain& domain() const { return domain_; }
  [[nodiscard]] Mark mark() const { return {domain_.mark(), limits_.size()}; }
  void roll_back(Mark mark);

  Approximation settled(TermIndex term);
  /// Cuts the domain down towards the points at which the condition is as given. Returns whether no others are left.
  bool assume(TermIndex condition, bool holds = true);
  /// Comes before any assumption about that counter.
  void pin(Variable counter, std::int64_t value);

 private:
  struct Slot {
    Approximation value;
    /// The conditions that it is valid under.
    std::uint64_t epoch = 0;
  };
  /// What a condition says of a term that is not linear.
  struct Limit {
    TermIndex term;
    Interval values;
  };
  static constexpr std::uint64_t always = UINT64_MAX;

  Arithmetic arithmetic(TermIndex term) { return {domain_, terms_[term].bits}; }
  void conditions_changed() { epoch_ += in_arm_ ? 0 : 1; }
  bool spend() {
    fuel_ = std::max<std::size_t>(fuel_, 1) - 1;
    return fuel_ > 0;
  }

  const Approximation& value(TermIndex term);
  Approximation compute(const Term& term);
  [[nodiscard]] Approximation input(const Term& term) const;
  Approximation choose(const Term& selection);

  // In conditions.cpp.
  std::optional<bool> truth(TermIndex condition);
  std::optional<bool> decide(const Term& condition);
  Approximation difference(TermIndex left, TermIndex right);
  bool confine(const Approximation& value, Interval allowed);
  bool limit(TermIndex term, Interval allowed);
  bool assume_ordered(TermIndex lower, TermIndex upper, bool strictly);
  bool assume_ordered_unsigned(TermIndex lower, TermIndex upper, bool strictly);
  bool assume_different(TermIndex left, TermIndex right);
  bool assume_not_both(TermIndex left, TermIndex right);
  bool assume_in_loop(const Term& loop);
  std::optional<std::int64_t> last_round(Variable counter, TermIndex continues, TermIndex part);
  template <typename Question>
  auto in_rounds(Variable counter, Interval rounds, Question question);

  std::span<const Term> terms_;
  LaunchValues launch_;
  std::string_view arguments_;
  Domain domain_;
  std::vector<Slot> slots_;
  std::vector<Limit> limits_;
  std::uint64_t epoch_ = 0;
  /// While the condition of a selection is assumed, terms keep the values that they have outside it. Otherwise nested
  /// selections would take exponential time.
  bool in_arm_ = false;
  std::size_t fuel_ = 0;
};

}  // namespace tandem::scheduler
