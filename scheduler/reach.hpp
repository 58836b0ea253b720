// The offsets at which a kernel may use a pointer, as formulas in its ids, sizes and arguments.
//
// The compiler derives the formulas once. Evaluating them on intervals, for any box of any launch, needs no compiler.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace tandem::scheduler {

/// Signed values from `least` to `greatest` inclusive; none if `least` is greater.
struct Interval {
  std::int64_t least = 1;
  std::int64_t greatest = 0;

  [[nodiscard]] bool empty() const { return least > greatest; }
  [[nodiscard]] Interval hull(Interval other) const;
  bool operator==(const Interval&) const = default;
};

/// One step of a formula, in arithmetic that wraps at `bits`. Operands are the indices of earlier terms.
struct Term {
  enum class Kind : std::uint32_t {
    within,    ///< Anything from `first` to `second`.
    argument,  ///< The integer at byte `first` of the argument block.
    builtin,   ///< Built-in number `first`, in dimension `second`.
    // With one operand:
    truncate,  ///< Also sign extension.
    zero_extend,
    count_to,  ///< Anything from 0 to the operand, which is unsigned.
    // With two:
    add,
    multiply,
    divide,
    divide_unsigned,
    remainder,
    bit_and,
    min,
    max,
    min_unsigned,
    max_unsigned,
    either,
    // The first operand, in code that runs only if it compares so with the second:
    if_at_most,
    if_at_least,
    if_at_most_unsigned,
  };

  Kind kind;
  std::uint32_t bits;
  std::int64_t first = 0;
  std::int64_t second = 0;
};

/// The term that holds the offsets of all bytes that a pointer argument is used for.
struct AccessFormula {
  std::uint32_t pointer;
  std::uint32_t offsets;
};

/// All values that each term can take. `input` gives those of arguments and built-ins.
std::vector<Interval> evaluate(std::span<const Term> terms, const std::function<Interval(const Term&)>& input);

}  // namespace tandem::scheduler
