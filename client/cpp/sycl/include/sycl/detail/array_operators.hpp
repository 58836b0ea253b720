// The operators of vec, its swizzles and marray. They are templates that only argument-dependent lookup finds, so a new
// array type costs the compiler nothing until one is used.
#pragma once

#include <sycl/detail/shape.hpp>

namespace sycl::detail::arrays {

/// The base that leads here. Each class has its own, so that an array of arrays needs no padding.
template <typename Derived>
struct Operand {};  // NOLINT(bugprone-crtp-constructor-accessibility)

template <typename T>
constexpr std::size_t length_of() {
  if constexpr (is_array<T>) {
    return Shape<T>::count;
  } else {
    return 0;
  }
}

/// An operand is an array of the result's shape, or converts to one element.
template <typename Result, typename T>
constexpr bool fits() {
  if constexpr (is_array<T>) {
    if (Shape<T>::count == Result::count) {
      return std::is_same_v<Shape<T>, Result>;
    }
  }
  return std::is_convertible_v<const T&, typename Result::Element>;
}

template <typename A, typename B, typename Longer = Shape<std::conditional_t<(length_of<A>() < length_of<B>()), B, A>>>
using Common = std::enable_if_t<Longer::is_array && fits<Longer, A>() && fits<Longer, B>(), Longer>;

template <typename Result, typename T>
constexpr typename Result::Element take(const T& operand, std::size_t index) {
  return static_cast<typename Result::Element>(element(operand, index));
}

/// Stands for an element in the tests of which operators a type has.
template <typename Result>
typename Result::Element any_element();

// In an assignment, the right operand's default type is for a list in braces.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_ARITHMETIC(op, assign)                                                                        \
  template <typename A, typename B, typename S = Common<A, B>,                                               \
            typename = decltype(any_element<S>() op any_element<S>())>                                       \
  constexpr Plain<S> operator op(const A& a, const B& b) {                                                   \
    return generate<Plain<S>, S::count>([&](std::size_t i) { return take<S>(a, i) op take<S>(b, i); });      \
  }                                                                                                          \
  template <typename A, typename B = Plain<Shape<std::decay_t<A>>>, Requires<is_array<std::decay_t<A>>> = 0> \
  constexpr auto operator assign(A&& a, const B& b)->decltype(a = arrays::operator op(a, b)) {               \
    return a = arrays::operator op(a, b);                                                                    \
  }
#define TANDEM_COMPARISON(op)                                                                         \
  template <typename A, typename B, typename S = Common<A, B>>                                        \
  constexpr typename S::template With<decltype(S::truth(true))> operator op(const A& a, const B& b) { \
    return build<S>([&](std::size_t i) { return S::truth(take<S>(a, i) op take<S>(b, i)); });         \
  }
#define TANDEM_UNARY_OPERATOR(op)                                                            \
  template <typename A, typename S = Common<A, A>, typename = decltype(op any_element<S>())> \
  constexpr Plain<S> operator op(const A& a) {                                               \
    return generate<Plain<S>, S::count>([&](std::size_t i) { return op take<S>(a, i); });    \
  }
#define TANDEM_STEP(op, assign)                                                \
  template <typename A, typename S = Common<std::decay_t<A>, std::decay_t<A>>> \
  constexpr auto operator op(A&& a)->decltype(a assign any_element<S>()) {     \
    return a assign static_cast<typename S::Element>(1);                       \
  }                                                                            \
  template <typename A, typename S = Common<std::decay_t<A>, std::decay_t<A>>> \
  constexpr Plain<S> operator op(A&& a, int) {                                 \
    const Plain<S> before = a;                                                 \
    op a;                                                                      \
    return before;                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
TANDEM_ARITHMETIC(+, +=) TANDEM_ARITHMETIC(-, -=) TANDEM_ARITHMETIC(*, *=) TANDEM_ARITHMETIC(/, /=)
TANDEM_ARITHMETIC(%, %=) TANDEM_ARITHMETIC(&, &=) TANDEM_ARITHMETIC(|, |=) TANDEM_ARITHMETIC(^, ^=)
TANDEM_ARITHMETIC(<<, <<=) TANDEM_ARITHMETIC(>>, >>=)
TANDEM_COMPARISON(==) TANDEM_COMPARISON(!=) TANDEM_COMPARISON(<) TANDEM_COMPARISON(>) TANDEM_COMPARISON(<=)
TANDEM_COMPARISON(>=) TANDEM_COMPARISON(&&) TANDEM_COMPARISON(||)
TANDEM_UNARY_OPERATOR(+) TANDEM_UNARY_OPERATOR(-) TANDEM_UNARY_OPERATOR(~)
TANDEM_STEP(++, +=) TANDEM_STEP(--, -=)

#undef TANDEM_STEP
#undef TANDEM_UNARY_OPERATOR
#undef TANDEM_COMPARISON
#undef TANDEM_ARITHMETIC

template <typename A, typename S = Common<A, A>>
constexpr auto operator!(const A& a) {
  return build<S>([&](std::size_t i) { return S::truth(!take<S>(a, i)); });
}
// clang-format on

}  // namespace sycl::detail::arrays
