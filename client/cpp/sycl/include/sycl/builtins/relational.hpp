// The relational functions. Numbers and marrays answer in bools, and vecs with -1 and 0.
#pragma once

#include <sycl/builtins/maths.hpp>

namespace sycl {
namespace detail {

/// A bool is its own truth, and an integer's is its top bit.
template <typename T>
bool top_bit(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value;
  } else {
    return static_cast<MaskElement<T>>(value) < 0;
  }
}

template <typename T>
T select_bits(T x, T y, T choice) {
  using Bits = MaskElement<T>;
  const auto mask = bit_cast<Bits>(choice);
  return bit_cast<T>(static_cast<Bits>((bit_cast<Bits>(x) & ~mask) | (bit_cast<Bits>(y) & mask)));
}

template <typename X>
using Verdict = std::conditional_t<Shape<X>::is_vec, int, bool>;

}  // namespace detail

#define TANDEM_TEST(name, ...) TANDEM_UNARY(IfReals, name, detail::ResultShape<X>::truth(__VA_ARGS__))
TANDEM_TEST(isfinite, __builtin_isfinite(x))
TANDEM_TEST(isinf, __builtin_isinf(x))
TANDEM_TEST(isnan, __builtin_isnan(x))
TANDEM_TEST(isnormal, __builtin_isfinite(x) && sycl::fabs(x) >= std::numeric_limits<detail::ElementType<X>>::min())
TANDEM_TEST(signbit, __builtin_signbit(x))
#undef TANDEM_TEST

#define TANDEM_TEST(name, ...) TANDEM_BINARY(IfReals, name, detail::ResultShape<X, Y>::truth(__VA_ARGS__))
TANDEM_TEST(isequal, x == y)
TANDEM_TEST(isnotequal, x != y)
TANDEM_TEST(isgreater, x > y)
TANDEM_TEST(isgreaterequal, x >= y)
TANDEM_TEST(isless, x < y)
TANDEM_TEST(islessequal, x <= y)
TANDEM_TEST(islessgreater, __builtin_islessgreater(x, y))
TANDEM_TEST(isordered, !__builtin_isunordered(x, y))
TANDEM_TEST(isunordered, __builtin_isunordered(x, y))
#undef TANDEM_TEST

template <typename X, typename Y, typename Z, detail::IfNumbers<X, Y, Z> = 0>
auto bitselect(const X& otherwise, const Y& chosen, const Z& choice) {
  using detail::element;
  return detail::build<detail::ResultShape<X, Y, Z>>([&](std::size_t i) {
    return detail::select_bits<detail::ElementType<X, Y, Z>>(element(otherwise, i), element(chosen, i),
                                                             element(choice, i));
  });
}

template <typename X, detail::IfIntegers<X> = 0>
detail::Verdict<X> any(const X& mask) {
  bool found = false;
  detail::for_each_index<detail::Shape<X>::count>(
      [&](std::size_t i) { found |= detail::top_bit<detail::ElementType<X>>(detail::element(mask, i)); });
  return found;
}

template <typename X, detail::IfIntegers<X> = 0>
detail::Verdict<X> all(const X& mask) {
  bool holds = true;
  detail::for_each_index<detail::Shape<X>::count>(
      [&](std::size_t i) { holds &= detail::top_bit<detail::ElementType<X>>(detail::element(mask, i)); });
  return holds;
}

template <typename X, typename Y, typename Choice, detail::IfNumbers<X, Y> = 0, detail::IfIntegers<Choice> = 0>
auto select(const X& otherwise, const Y& chosen, const Choice& choice) {
  using E = detail::ElementType<X, Y>;
  return detail::build<detail::ResultShape<X, Y>>([&](std::size_t i) {
    const detail::ElementType<Choice> condition = detail::element(choice, i);
    const bool take = detail::Shape<Choice>::is_vec ? detail::top_bit(condition) : condition != 0;
    return take ? static_cast<E>(detail::element(chosen, i)) : static_cast<E>(detail::element(otherwise, i));
  });
}

}  // namespace sycl
