// The maths functions, for float and double.
#pragma once

#include <sycl/builtins/generic.hpp>

// What C lacks, or computes less precisely than SYCL asks. Kernels get these from the server's device library, and
// host code from libtandem-sycl.
#define TANDEM_OPENCL_UNARY(X) X(rsqrt) X(cbrt) X(exp10) X(sinpi) X(cospi) X(tanpi) X(asinpi) X(acospi) X(atanpi)
#define TANDEM_OPENCL_BINARY(X) X(atan2pi) X(powr)
#define TANDEM_NATIVE_UNARY(X) X(sin) X(cos) X(tan) X(exp) X(exp2) X(exp10) X(log) X(log2) X(log10) X(sqrt) X(rsqrt)

extern "C" {
#define TANDEM_DECLARE(name)                                   \
  TANDEM_PURE_BUILTIN float __tandem_cl_##name##_f32(float x); \
  TANDEM_PURE_BUILTIN double __tandem_cl_##name##_f64(double x);
TANDEM_OPENCL_UNARY(TANDEM_DECLARE)
#undef TANDEM_DECLARE
#define TANDEM_DECLARE(name)                                            \
  TANDEM_PURE_BUILTIN float __tandem_cl_##name##_f32(float x, float y); \
  TANDEM_PURE_BUILTIN double __tandem_cl_##name##_f64(double x, double y);
TANDEM_OPENCL_BINARY(TANDEM_DECLARE)
#undef TANDEM_DECLARE
#define TANDEM_DECLARE(name) TANDEM_PURE_BUILTIN float __tandem_cl_native_##name##_f32(float x);
TANDEM_NATIVE_UNARY(TANDEM_DECLARE)
#undef TANDEM_DECLARE
}

namespace sycl {

// Calls the function for T. The other branch is discarded, so kernels in float use no double.
#define TANDEM_BY_PRECISION(for_float, for_double, ...) \
  [&] {                                                 \
    if constexpr (std::is_same_v<T, float>) {           \
      return for_float(__VA_ARGS__);                    \
    } else {                                            \
      return for_double(__VA_ARGS__);                   \
    }                                                   \
  }()
#define TANDEM_C(name, ...) TANDEM_BY_PRECISION(__builtin_##name##f, __builtin_##name, __VA_ARGS__)
#define TANDEM_OPENCL(name, ...) TANDEM_BY_PRECISION(__tandem_cl_##name##_f32, __tandem_cl_##name##_f64, __VA_ARGS__)

// clang-format off
#define TANDEM_DEFINE(name) TANDEM_UNARY(IfReals, name, TANDEM_C(name, x))
TANDEM_DEFINE(acos) TANDEM_DEFINE(acosh) TANDEM_DEFINE(asin) TANDEM_DEFINE(asinh) TANDEM_DEFINE(atan)
TANDEM_DEFINE(atanh) TANDEM_DEFINE(ceil) TANDEM_DEFINE(cos) TANDEM_DEFINE(cosh) TANDEM_DEFINE(erf)
TANDEM_DEFINE(erfc) TANDEM_DEFINE(exp) TANDEM_DEFINE(exp2) TANDEM_DEFINE(expm1) TANDEM_DEFINE(fabs) TANDEM_DEFINE(floor)
TANDEM_DEFINE(ilogb) TANDEM_DEFINE(lgamma) TANDEM_DEFINE(log) TANDEM_DEFINE(log10) TANDEM_DEFINE(log1p)
TANDEM_DEFINE(log2) TANDEM_DEFINE(logb) TANDEM_DEFINE(rint) TANDEM_DEFINE(round) TANDEM_DEFINE(sin) TANDEM_DEFINE(sinh)
TANDEM_DEFINE(sqrt) TANDEM_DEFINE(tan) TANDEM_DEFINE(tanh) TANDEM_DEFINE(tgamma) TANDEM_DEFINE(trunc)
#undef TANDEM_DEFINE

#define TANDEM_DEFINE(name) TANDEM_BINARY(IfReals, name, TANDEM_C(name, x, y))
TANDEM_DEFINE(atan2) TANDEM_DEFINE(copysign) TANDEM_DEFINE(fdim) TANDEM_DEFINE(fmax) TANDEM_DEFINE(fmin)
TANDEM_DEFINE(fmod) TANDEM_DEFINE(hypot) TANDEM_DEFINE(nextafter) TANDEM_DEFINE(pow) TANDEM_DEFINE(remainder)
#undef TANDEM_DEFINE
// clang-format on

#define TANDEM_DEFINE(name) TANDEM_UNARY(IfReals, name, TANDEM_OPENCL(name, x))
                                    TANDEM_OPENCL_UNARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE
#define TANDEM_DEFINE(name) TANDEM_BINARY(IfReals, name, TANDEM_OPENCL(name, x, y))
                                        TANDEM_OPENCL_BINARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE

                                            TANDEM_TERNARY(IfReals, fma, TANDEM_C(fma, x, y, z))
                                                TANDEM_TERNARY(IfReals, mad, (x * y) + z)
                                                    TANDEM_BINARY(IfReals, maxmag,
                                                                  sycl::fabs(x) > sycl::fabs(y)   ? x
                                                                  : sycl::fabs(y) > sycl::fabs(x) ? y
                                                                                                  : sycl::fmax(x, y))
                                                        TANDEM_BINARY(IfReals, minmag,
                                                                      sycl::fabs(x) < sycl::fabs(y) ? x
                                                                      : sycl::fabs(y) < sycl::fabs(x)
                                                                          ? y
                                                                          : sycl::fmin(x, y))

                                                            namespace detail {

  template <typename T>
  T scale(T x, int exponent) {
    return TANDEM_C(ldexp, x, exponent);
  }

  /// An odd power or root keeps the sign of a negative number; the rest comes from the magnitude.
  template <typename T>
  T with_sign_if_odd(T magnitude, T x, int degree) {
    return degree % 2 != 0 ? sycl::copysign(magnitude, x) : magnitude;
  }

  template <typename T>
  T integer_power(T x, int degree) {
    return with_sign_if_odd(sycl::pow(sycl::fabs(x), static_cast<T>(degree)), x, degree);
  }

  template <typename T>
  T split_exponent(T x, int& exponent) {
    return TANDEM_C(frexp, x, &exponent);
  }

  template <typename T>
  T split_integer(T x, T & whole) {
    whole = sycl::trunc(x);
    return sycl::copysign(__builtin_isinf(x) ? T{0} : x - whole, x);
  }

  template <typename T>
  T split_floor(T x, T & whole) {
    constexpr T below_one = std::is_same_v<T, float> ? 0x1.fffffep-1 : 0x1.fffffffffffffp-1;
    whole = sycl::floor(x);
    if (x == 0 || __builtin_isinf(x)) {
      return sycl::copysign(T{0}, x);
    }
    return __builtin_isnan(x) ? x : sycl::fmin(x - whole, below_one);
  }

  template <typename T>
  T sine_and_cosine(T x, T & cosine) {
    cosine = sycl::cos(x);
    return sycl::sin(x);
  }

}  // namespace detail

#define TANDEM_WITH_INTEGER(name, function)                                                             \
  template <typename X, typename N, detail::IfReals<X> = 0, detail::IfIntegers<N> = 0>                  \
  auto name(const X& x, const N& n) {                                                                   \
    return detail::build<detail::ResultShape<X>>(                                                       \
        [&](std::size_t i) { return detail::function(detail::element(x, i), detail::element(n, i)); }); \
  }
TANDEM_WITH_INTEGER(ldexp, scale)
TANDEM_WITH_INTEGER(pown, integer_power)
#undef TANDEM_WITH_INTEGER

// The second result goes through a multi_ptr or an ordinary pointer.
#define TANDEM_WITH_SECOND_RESULT(name, function)                                \
  template <typename X, typename Pointer, detail::IfReals<X> = 0>                \
  auto name(const X& x, Pointer second) {                                        \
    return detail::build<detail::ResultShape<X>>([&, value = x](std::size_t i) { \
      if constexpr (detail::is_array<X>) {                                       \
        return detail::function(value[i], (*second)[i]);                         \
      } else {                                                                   \
        static_cast<void>(i);                                                    \
        return detail::function(value, *second);                                 \
      }                                                                          \
    });                                                                          \
  }
TANDEM_WITH_SECOND_RESULT(frexp, split_exponent)
TANDEM_WITH_SECOND_RESULT(modf, split_integer)
TANDEM_WITH_SECOND_RESULT(fract, split_floor)
TANDEM_WITH_SECOND_RESULT(sincos, sine_and_cosine)
#undef TANDEM_WITH_SECOND_RESULT

/// Faster and less precise in float; in double, the ordinary functions.
namespace native {
#define TANDEM_DEFINE(name) \
  TANDEM_UNARY(IfReals, name, TANDEM_BY_PRECISION(__tandem_cl_native_##name##_f32, sycl::name, x))
TANDEM_NATIVE_UNARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE
TANDEM_UNARY(IfReals, recip, 1 / x)
TANDEM_BINARY(IfReals, divide, x / y)
using sycl::powr;
}  // namespace native

/// The ordinary functions, as the native ones promise no precision.
namespace half_precision {
using native::divide, native::recip;
using sycl::cos, sycl::exp, sycl::exp10, sycl::exp2, sycl::log, sycl::log10, sycl::log2, sycl::powr, sycl::rsqrt,
    sycl::sin, sycl::sqrt, sycl::tan;
}  // namespace half_precision

#undef TANDEM_OPENCL
#undef TANDEM_C
#undef TANDEM_BY_PRECISION

}  // namespace sycl
