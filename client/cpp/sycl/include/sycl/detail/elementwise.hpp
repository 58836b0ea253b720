// The operators that id, range, vec and marray share.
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
#define TANDEM_BINARY_OPERATOR(Result, op, factor)                                                          \
  friend constexpr Result operator op(const Array& a, const Array& b) {                                     \
    return generate<Result, Count>([&](std::size_t i) { return factor(a[i] op b[i]); });                    \
  }                                                                                                         \
  template <typename Scalar, Requires<is_scalar<Scalar>> = 0>                                               \
  friend constexpr Result operator op(const Array& a, const Scalar& b) {                                    \
    return generate<Result, Count>([&](std::size_t i) { return factor(a[i] op static_cast<Element>(b)); }); \
  }                                                                                                         \
  template <typename Scalar, Requires<is_scalar<Scalar>> = 0>                                               \
  friend constexpr Result operator op(const Scalar& a, const Array& b) {                                    \
    return generate<Result, Count>([&](std::size_t i) { return factor(static_cast<Element>(a) op b[i]); }); \
  }

#define TANDEM_ARITHMETIC_OPERATOR(op, assign)                                             \
  TANDEM_BINARY_OPERATOR(Array, op, )                                                      \
  friend constexpr Array& operator assign(Array& a, const Array& b) { return a = a op b; } \
  template <typename Scalar, Requires<is_scalar<Scalar>> = 0>                              \
  friend constexpr Array& operator assign(Array& a, const Scalar& b) {                     \
    return a = a op b;                                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// A base of `Array`. Comparisons give a `Mask` whose true elements are `True`. An index combines with integers only,
/// so that `id<1> * 0.5` is the floating-point product.
template <typename Array, typename Element, std::size_t Count, typename Mask, int True, bool IsIndex>
class ElementwiseOperators {  // NOLINT(bugprone-crtp-constructor-accessibility)
  template <typename Scalar>
  static constexpr bool is_scalar = std::is_integral_v<Scalar> || std::is_same_v<Scalar, Element> ||
                                    (std::is_enum_v<Scalar> && std::is_convertible_v<Scalar, Element>) ||
                                    (!IsIndex && std::is_floating_point_v<Scalar>);

  static constexpr int truth(bool value) { return value ? True : 0; }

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
  TANDEM_BINARY_OPERATOR(Mask, <, truth)
  TANDEM_BINARY_OPERATOR(Mask, >, truth)
  TANDEM_BINARY_OPERATOR(Mask, <=, truth)
  TANDEM_BINARY_OPERATOR(Mask, >=, truth)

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

/// The further operators of vec and marray.
template <typename Array, typename Element, std::size_t Count, typename Mask, int True>
class VectorOperators : ElementwiseOperators<Array, Element, Count, Mask, True, false> {
  friend Array;
  VectorOperators() = default;
  template <typename Scalar>
  static constexpr bool is_scalar = std::is_arithmetic_v<Scalar> || std::is_same_v<Scalar, Element>;

  static constexpr int truth(bool value) { return value ? True : 0; }

  TANDEM_BINARY_OPERATOR(Mask, ==, truth)
  TANDEM_BINARY_OPERATOR(Mask, !=, truth)
  TANDEM_BINARY_OPERATOR(Mask, &&, truth)
  TANDEM_BINARY_OPERATOR(Mask, ||, truth)

  friend constexpr Array operator~(const Array& a) {
    return generate<Array, Count>([&](std::size_t i) { return ~a[i]; });
  }
  friend constexpr Mask operator!(const Array& a) {
    return generate<Mask, Count>([&](std::size_t i) { return truth(!a[i]); });
  }
};

#undef TANDEM_ARITHMETIC_OPERATOR
#undef TANDEM_BINARY_OPERATOR

}  // namespace sycl::detail
