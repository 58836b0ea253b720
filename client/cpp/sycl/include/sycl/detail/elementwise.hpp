// Work on small arrays, element by element, and the operators that id and range share.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace sycl::detail {

template <bool Condition>
using Requires = std::enable_if_t<Condition, int>;

/// The target of a conversion operator that exists only for some template arguments. The operator cannot be a template
/// itself, or it would not chain with the standard conversions.
struct NoConversion {};

/// Marks constructors that only the implementation calls.
struct Internal {};

// Elements are visited by pack expansion, not by loops, so that a kernel's small arrays become registers at once.
template <typename Function, std::size_t... Index>
constexpr void for_each_index(const Function& function, std::index_sequence<Index...> /*indices*/) {
  (function(Index), ...);
}

template <std::size_t Count, typename Function>
constexpr void for_each_index(const Function& function) {
  for_each_index(function, std::make_index_sequence<Count>{});
}

/// The array whose element `i` is `function(i)`.
template <typename Array, std::size_t Count, typename Function>
constexpr Array generate(const Function& function) {
  Array result;
  using Element = std::remove_reference_t<decltype(result[0])>;
  for_each_index<Count>([&](std::size_t i) { result[i] = static_cast<Element>(function(i)); });
  return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_BINARY_OPERATOR(op, is_offered)                                                         \
  template <typename Other, Requires<is_offered && is_integer<Other>> = 0>                             \
  friend constexpr Array operator op(const Array& a, const Other& b) {                                 \
    return generate<Array, Count>([&](std::size_t i) { return a[i] op static_cast<std::size_t>(b); }); \
  }                                                                                                    \
  template <typename Other, Requires<is_offered && is_integer<Other>> = 0>                             \
  friend constexpr Array operator op(const Other& a, const Array& b) {                                 \
    return generate<Array, Count>([&](std::size_t i) { return static_cast<std::size_t>(a) op b[i]; }); \
  }

#define TANDEM_ORDINARY_OPERATOR(op)                                            \
  TANDEM_BINARY_OPERATOR(op, true)                                              \
  friend constexpr Array operator op(const Array& a, const Array& b) {          \
    return generate<Array, Count>([&](std::size_t i) { return a[i] op b[i]; }); \
  }

#define TANDEM_LOGICAL_OPERATOR(op)                                                  \
  TANDEM_BINARY_OPERATOR(op, !IsNumber)                                              \
  template <typename Other, Requires<!IsNumber && std::is_same_v<Other, Array>> = 0> \
  friend constexpr Array operator op(const Array& a, const Other& b) {               \
    return generate<Array, Count>([&](std::size_t i) { return a[i] op b[i]; });      \
  }

#define TANDEM_ARITHMETIC_OPERATOR(op, assign)                                             \
  TANDEM_ORDINARY_OPERATOR(op)                                                             \
  friend constexpr Array& operator assign(Array& a, const Array& b) { return a = a op b; } \
  template <typename Other, Requires<is_integer<Other>> = 0>                               \
  friend constexpr Array& operator assign(Array& a, const Other& b) {                      \
    return a = a op b;                                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// A base of `Array`. An index combines with integers only, so that `id<1> * 0.5` is the floating-point product. One
/// that converts to a number uses the built-in && and ||, so that `i < n && data[i] > 0` stops at the first test.
template <typename Array, std::size_t Count, bool IsNumber>
class IndexOperators {  // NOLINT(bugprone-crtp-constructor-accessibility)
  template <typename T>
  static constexpr bool is_integer =
      std::is_integral_v<T> || (std::is_enum_v<T> && std::is_convertible_v<T, std::size_t>);

  TANDEM_ARITHMETIC_OPERATOR(+, +=)
  TANDEM_ARITHMETIC_OPERATOR(-, -=)
  TANDEM_ARITHMETIC_OPERATOR(*, *=)
  TANDEM_ARITHMETIC_OPERATOR(/, /=)
  TANDEM_ARITHMETIC_OPERATOR(%, %=)
  TANDEM_ARITHMETIC_OPERATOR(&, &=)
  TANDEM_ARITHMETIC_OPERATOR(|, |=)
  TANDEM_ARITHMETIC_OPERATOR(^, ^=)
  TANDEM_ARITHMETIC_OPERATOR(<<, <<=)
  TANDEM_ARITHMETIC_OPERATOR(>>, >>=)
  TANDEM_ORDINARY_OPERATOR(<)
  TANDEM_ORDINARY_OPERATOR(>)
  TANDEM_ORDINARY_OPERATOR(<=)
  TANDEM_ORDINARY_OPERATOR(>=)
  TANDEM_LOGICAL_OPERATOR(&&)
  TANDEM_LOGICAL_OPERATOR(||)

  friend constexpr Array operator+(const Array& a) { return a; }
  friend constexpr Array operator-(const Array& a) {
    return generate<Array, Count>([&](std::size_t i) { return -a[i]; });
  }
  friend constexpr Array& operator++(Array& a) { return a += 1; }
  friend constexpr Array& operator--(Array& a) { return a -= 1; }
  friend constexpr Array operator++(Array& a, int) {
    const Array before = a;
    ++a;
    return before;
  }
  friend constexpr Array operator--(Array& a, int) {
    const Array before = a;
    --a;
    return before;
  }
};

#undef TANDEM_LOGICAL_OPERATOR
#undef TANDEM_ORDINARY_OPERATOR
#undef TANDEM_ARITHMETIC_OPERATOR
#undef TANDEM_BINARY_OPERATOR

}  // namespace sycl::detail
