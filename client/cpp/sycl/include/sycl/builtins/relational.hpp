// The relational functions. Numbers and marrays answer in bools, and vecs with -1 and 0.
#pragma once

#include <sycl/builtins/generic.hpp>

namespace sycl {
namespace detail {

template <typename ResultShape>
auto answer(bool holds) {
  if constexpr (ResultShape::is_vec) {
    return static_cast<MaskElement<typename ResultShape::Element>>(holds ? -1 : 0);
  } else {
    return holds;
  }
}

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

}  // namespace detail

#define TANDEM_TEST(name, ...) TANDEM_UNARY(IfReals, name, detail::answer<detail::ResultShape<X>>(__VA_ARGS__))
TANDEM_TEST(isfinite, __builtin_isfinite(x))
TANDEM_TEST(isinf, __builtin_isinf(x))
TANDEM_TEST(isnan, __builtin_isnan(x))
TANDEM_TEST(isnormal, __builtin_isnormal(x))
TANDEM_TEST(signbit, __builtin_signbit(x))
#undef TANDEM_TEST

#define TANDEM_TEST(name, ...) TANDEM_BINARY(IfReals, name, detail::answer<detail::ResultShape<X, Y>>(__VA_ARGS__))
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

TANDEM_TERNARY(IfNumbers, bitselect, detail::select_bits(x, y, z))

template <typename X, detail::IfIntegers<X> = 0>
bool any(const X& mask) {
  bool found = false;
  detail::for_each_index<detail::Shape<X>::count>(
      [&](std::size_t i) { found |= detail::top_bit(detail::element(mask, i)); });
  return found;
}

template <typename X, detail::IfIntegers<X> = 0>
bool all(const X& mask) {
  bool holds = true;
  detail::for_each_index<detail::Shape<X>::count>(
      [&](std::size_t i) { holds &= detail::top_bit(detail::element(mask, i)); });
  return holds;
}

template <typename X, typename Y, typename Choice, detail::IfNumbers<X, Y> = 0, detail::IfIntegers<Choice> = 0>
auto select(const X& otherwise, const Y& chosen, const Choice& choice) {
  return detail::build<detail::ResultShape<X, Y>>([&](std::size_t i) -> detail::ElementType<X, Y> {
    const auto condition = detail::element(choice, i);
    const bool take = detail::Shape<Choice>::is_vec ? detail::top_bit(condition) : condition != 0;
    return take ? detail::element(chosen, i) : detail::element(otherwise, i);
  });
}

}  // namespace sycl
