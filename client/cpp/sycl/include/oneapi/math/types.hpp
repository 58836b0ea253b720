#pragma once

#include <sycl/detail/library.hpp>

namespace oneapi::math {

enum class transpose : char { nontrans = 0, trans = 1, conjtrans = 3, N = 0, T = 1, C = 3 };
enum class uplo : char { upper = 0, lower = 1, U = 0, L = 1 };
enum class layout : char { row_major = 0, col_major = 1, R = 0, C = 1 };

namespace detail {

using sycl::detail::Element;
using sycl::detail::Events;
using sycl::detail::Given;
using sycl::detail::Memory;

template <typename T>
constexpr Element number_of() {
  static_assert(!std::is_integral_v<T>, "the maths routines take float, double and their std::complex");
  return sycl::detail::element_of<T>();
}

template <typename T>
using RealOf = decltype(std::abs(T()));

}  // namespace detail
}  // namespace oneapi::math
