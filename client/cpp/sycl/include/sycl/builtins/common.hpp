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

template <typename T>
T smooth_step(T low, T high, T x) {
  const T t = clamp_number<T>((x - low) / (high - low), 0, 1);
  return t * t * (3 - 2 * t);
}

}  // namespace detail

TANDEM_TERNARY(IfNumbers, clamp, detail::clamp_number(x, y, z))
TANDEM_UNARY(IfReals, degrees, static_cast<T>(57.295779513082320877) * x)
TANDEM_UNARY(IfReals, radians, static_cast<T>(0.017453292519943295769) * x)
TANDEM_TERNARY(IfReals, mix, x + (y - x) * z)
TANDEM_BINARY(IfReals, step, y < x ? T{0} : T{1})
TANDEM_TERNARY(IfReals, smoothstep, detail::smooth_step(x, y, z))
TANDEM_UNARY(IfReals, sign, x > 0 ? T{1} : x < 0 ? T{-1} : x == 0 ? x : T{0})

template <typename X, typename Y, detail::IfReals<X, Y> = 0>
auto dot(const X& a, const Y& b) {
  detail::ElementType<X, Y> sum = detail::element(a, 0) * detail::element(b, 0);
  detail::for_each_index<detail::ResultShape<X, Y>::count - 1>(
      [&](std::size_t i) { sum += detail::element(a, i + 1) * detail::element(b, i + 1); });
  return sum;
}

template <typename X, typename Y, detail::IfReals<X, Y> = 0>
auto cross(const X& a, const Y& b) {
  using Shape = detail::ResultShape<X, Y>;
  static_assert(Shape::count == 3 || Shape::count == 4, "cross takes three or four elements");
  return detail::build<Shape>([&](std::size_t i) {
    const std::size_t next = (i + 1) % 3;
    const std::size_t last = (i + 2) % 3;
    return i < 3 ? a[next] * b[last] - a[last] * b[next] : 0;
  });
}

template <typename X, detail::IfReals<X> = 0>
auto fast_length(const X& point) {
  return sycl::sqrt(dot(point, point));
}

template <typename X, detail::IfReals<X> = 0>
auto fast_normalize(const X& point) {
  const auto square = dot(point, point);
  return point * (square == 0 ? 1 : sycl::rsqrt(square));
}

namespace detail {

/// A power of two that brings the point to where its squares neither overflow nor vanish: 1 for most points.
template <typename X>
auto safe_scale(const X& point) {
  using T = ElementType<X>;
  constexpr T large = std::is_same_v<T, float> ? 0x1p100 : 0x1p900;
  constexpr T factor = std::is_same_v<T, float> ? 0x1p90 : 0x1p600;
  const T square = dot(point, point);
  return square > large ? 1 / factor : square < 1 / large ? factor : 1;
}

}  // namespace detail

template <typename X, detail::IfReals<X> = 0>
auto length(const X& point) {
  const auto scale = detail::safe_scale(point);
  return fast_length(point * scale) / scale;
}

template <typename X, detail::IfReals<X> = 0>
auto normalize(const X& point) {
  return fast_normalize(point * detail::safe_scale(point));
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
