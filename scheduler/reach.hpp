// Where and when a kernel uses its pointers, as formulas in its ids, sizes and arguments.
//
// The compiler derives the formulas once. Evaluating them for any box of any launch needs no compiler: see
// formulas/outline.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace tandem::scheduler {

/// Signed values from `least` to `greatest` inclusive; none if `least` is greater.
struct Interval {
  std::int64_t least = 1;
  std::int64_t greatest = 0;

  [[nodiscard]] bool empty() const { return least > greatest; }
  [[nodiscard]] bool single() const { return least == greatest; }
  [[nodiscard]] bool contains(Interval other) const { return least <= other.least && other.greatest <= greatest; }
  [[nodiscard]] Interval hull(Interval other) const;
  [[nodiscard]] Interval common(Interval other) const {
    return {std::max(least, other.least), std::min(greatest, other.greatest)};
  }
  bool operator==(const Interval&) const = default;
};

using TermIndex = std::uint32_t;

/// One step of a formula, in arithmetic that wraps at `bits`. A condition is a term of one bit. Operands are the
/// indices of earlier terms.
struct Term {
  enum class Kind : std::uint32_t {
    constant,  ///< `first`.
    unknown,   ///< One value from `first` to `second`, which has nothing to do with that of any other such term.
    argument,  ///< The integer at byte `first` of the argument block.
    round,     ///< How many rounds the loop with counter `first` has finished.
    // Of dimension `first`:
    global_id,
    local_id,
    group_id,
    global_size,
    group_size,
    group_count,
    global_offset,
    dimensions,
    // With one operand:
    resize,  ///< Truncates, or extends the sign.
    zero_extend,
    negate,  ///< Of a condition.
    // With two:
    add,
    subtract,
    multiply,
    divide,
    divide_unsigned,
    remainder,
    remainder_unsigned,
    shift_left,
    shift_right,
    shift_right_unsigned,
    bit_and,
    bit_or,
    bit_xor,
    less,
    less_unsigned,
    equal,
    both,  ///< Of conditions. The second is judged where the first holds.
    // With three:
    select,
    /// A loop that is entered gets to the round `first`. The condition `second` tells that this round leads to another,
    /// and `third` is that condition for the round before.
    in_loop,
  };

  Kind kind;
  std::uint32_t bits;
  std::int64_t first = 0;
  std::int64_t second = 0;
  std::int64_t third = 0;

  [[nodiscard]] int operand_count() const {
    return int{kind >= Kind::resize} + int{kind >= Kind::add} + int{kind >= Kind::select};
  }
  auto operator<=>(const Term&) const = default;
};

/// How many counters there are: three for the box, three local ids, and the rest for loops. See Stride.
inline constexpr std::uint32_t counter_count = 32;

/// One load, store or update through one pointer argument.
struct AccessFormula {
  /// By its offset in the argument block.
  std::uint32_t pointer = 0;
  /// As in Pattern.
  std::uint32_t access = 0;
  /// It touches `bytes` bytes at `offset` from the pointer, if and only if `condition` holds.
  TermIndex offset = 0;
  TermIndex bytes = 0;
  TermIndex condition = 0;
  /// A bit for the counter of each loop around it.
  std::uint32_t loops = 0;
  /// For messages: the size of what its index counts.
  std::uint32_t element_bytes = 1;
  bool reads = false;
  bool writes = false;
  /// It may lie in more loops than `loops` lists.
  bool repeats = false;
  /// Its terms rest on no unknown one.
  bool determined = false;
  /// If not 0, this many formulas after it are its twins, for which it stands.
  std::uint32_t twins = 0;
};

/// What formulas are evaluated for. The fastest-moving dimension comes first.
struct LaunchValues {
  using Extent = std::array<std::uint64_t, 3>;

  /// The box: its first group, and how many it has. A kernel that does not observe groups has groups of one.
  Extent first_group{0, 0, 0};
  Extent groups{1, 1, 1};
  Extent group_size{1, 1, 1};
  Extent global_size{1, 1, 1};
  Extent global_offset{0, 0, 0};
  std::uint64_t dimensions = 1;

  bool operator==(const LaunchValues&) const = default;
};

/// One run of an access, which is certain to happen unless the kernel never ends.
struct Stray {
  AccessFormula access;
  LaunchValues::Extent global_id{};
  /// From the pointer.
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

/// Up to 8 bytes of an argument block as an unsigned number, or 0 if they lie beyond its end.
std::uint64_t read_argument(std::string_view arguments, std::size_t offset, std::size_t bytes);

}  // namespace tandem::scheduler
