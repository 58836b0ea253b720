// The common and the geometric functions.
#pragma once

#include <sycl/builtins/maths.hpp>

namespace sycl {

// These three serve integers too.
TANDEM_BINARY(IfNumbers, min, y < x ? y : x)
TANDEM_BINARY(IfNumbers, max, x < y ? y : x)

namespace detail {

template <typename T>
T clamp_number(T x, T low, T high) {
  if constexpr (std::is_floating_point_v<T>) {
    return sycl::fmin(sycl::fmax(x, low), high);
  } else {
    return sycl::min(sycl::max(x, low), high);
  }
}

/// The standard defines it by this formula, so halves are rounded at each step.
template <typename T>
T smooth_step(T low, T high, T x) {
  const T t = clamp_number<T>((x - low) / (high - low), 0, 1);
  return t * t * (3 - 2 * t);
}

/// A lone half takes only halves as its limits. Its namespace is searched for unqualified calls, and a looser match
/// here would win over a program's own clamp.
template <typename X, typename Low, typename High>
using IfClampable =
    std::enable_if_t<!std::is_same_v<X, half> || (std::is_same_v<Low, half> && std::is_same_v<High, half>),
                     IfNumbers<X, Low, High>>;

/// Leaves out a number as the edge for an array, for which the standard has overloads with one template parameter.
template <typename Edge, typename... Rest>
using IfEdgesAndReals = std::enable_if_t<is_array<Edge> || !(is_array<Rest> || ...), IfReals<Edge, Rest...>>;

}  // namespace detail

TANDEM_TERNARY(IfClampable, clamp, detail::clamp_number(x, y, z))
TANDEM_UNARY(IfReals, degrees, static_cast<T>(57.295779513082320877) * x)
TANDEM_UNARY(IfReals, radians, static_cast<T>(0.017453292519943295769) * x)
TANDEM_TERNARY(IfReals, mix, x + (y - x) * z)
TANDEM_BINARY(IfEdgesAndReals, step, y < x ? T{0} : T{1})
TANDEM_TERNARY(IfEdgesAndReals, smoothstep, detail::smooth_step<detail::ElementType<X, Y, Z>>(x, y, z))
TANDEM_UNARY(IfReals, sign, x > 0 ? T{1} : x < 0 ? T{-1} : x == 0 ? x : T{0})

template <typename X, detail::IfReals<X> = 0, detail::Requires<detail::is_array<X>> = 0>
auto step(detail::ElementType<X> edge, const X& x) {
  return step(detail::Plain<detail::Shape<X>>(edge), x);
}

template <typename X, detail::IfReals<X> = 0, detail::Requires<detail::is_array<X>> = 0>
auto smoothstep(detail::ElementType<X> low, detail::ElementType<X> high, const X& x) {
  return smoothstep(detail::Plain<detail::Shape<X>>(low), high, x);
}

namespace detail {

/// The dot product of the points, each multiplied by `scale`, and not yet rounded to a half.
template <typename X, typename Y, typename E = ElementType<X, Y>>
Widened<E> wide_dot(const X& a, const Y& b, Widened<E> scale = 1) {
  Widened<E> sum = (widened<E>(a, 0) * scale) * (widened<E>(b, 0) * scale);
  for_each_index<ResultShape<X, Y>::count - 1>(
      [&](std::size_t i) { sum += (widened<E>(a, i + 1) * scale) * (widened<E>(b, i + 1) * scale); });
  return sum;
}

/// A power of two that brings the point to where its squares neither overflow nor vanish: 1 for most points.
template <typename X>
auto safe_scale(const X& point) {
  using T = Widened<ElementType<X>>;
  constexpr T large = std::is_same_v<T, float> ? 0x1p100 : 0x1p900;
  constexpr T factor = std::is_same_v<T, float> ? 0x1p90 : 0x1p600;
  const T square = wide_dot(point, point);
  return square > large ? 1 / factor : square < 1 / large ? factor : 1;
}

template <typename X, typename T>
auto normalise_scaled(const X& point, T scale) {
  const T square = wide_dot(point, point, scale);
  const T factor = square == 0 ? 1 : sycl::rsqrt(square);
  return map([&](T x) { return x * scale * factor; }, point);
}

}  // namespace detail

template <typename X, typename Y, detail::IfReals<X, Y> = 0>
detail::ElementType<X, Y> dot(const X& a, const Y& b) {
  return detail::wide_dot(a, b);
}

template <typename X, typename Y, detail::IfReals<X, Y> = 0>
auto cross(const X& a, const Y& b) {
  using Shape = detail::ResultShape<X, Y>;
  using E = typename Shape::Element;
  static_assert(Shape::count == 3 || Shape::count == 4, "cross takes three or four elements");
  return detail::build<Shape>([&](std::size_t i) -> E {
    const std::size_t next = (i + 1) % 3;
    const std::size_t last = (i + 2) % 3;
    using detail::widened;
    return i < 3 ? widened<E>(a, next) * widened<E>(b, last) - widened<E>(a, last) * widened<E>(b, next) : 0;
  });
}

template <typename X, detail::IfReals<X> = 0>
detail::ElementType<X> fast_length(const X& point) {
  return sycl::sqrt(detail::wide_dot(point, point));
}

template <typename X, detail::IfReals<X> = 0>
detail::ElementType<X> length(const X& point) {
  const auto scale = detail::safe_scale(point);
  return sycl::sqrt(detail::wide_dot(point, point, scale)) / scale;
}

template <typename X, detail::IfReals<X> = 0>
auto fast_normalize(const X& point) {
  return detail::normalise_scaled(point, detail::Widened<detail::ElementType<X>>{1});
}

template <typename X, detail::IfReals<X> = 0>
auto normalize(const X& point) {
  return detail::normalise_scaled(point, detail::safe_scale(point));
}

template <typename X, typename Y, detail::IfReals<X, Y> = 0>
auto distance(const X& a, const Y& b) {
  return length(a - b);
}

template <typename X, typename Y, detail::IfReals<X, Y> = 0>
auto fast_distance(const X& a, const Y& b) {
  return fast_length(a - b);
}

}  // namespace sycl
