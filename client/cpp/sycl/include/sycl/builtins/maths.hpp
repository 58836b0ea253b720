// The maths functions, for half, float and double.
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
#define TANDEM_DECLARE(Floating, suffix)                                           \
  TANDEM_PURE_BUILTIN Floating __tandem_cl_pown_##suffix(Floating x, int degree);  \
  TANDEM_PURE_BUILTIN Floating __tandem_cl_rootn_##suffix(Floating x, int degree); \
  SYCL_EXTERNAL Floating __tandem_cl_lgamma_r_##suffix(Floating x, int* sign);     \
  SYCL_EXTERNAL Floating __tandem_cl_remquo_##suffix(Floating x, Floating y, int* quotient);
TANDEM_DECLARE(float, f32)
TANDEM_DECLARE(double, f64)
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

namespace detail {

// E is the type of the caller's elements, and T the one computed in.

template <typename E, typename T>
T next_after(T x, T y) {
  if constexpr (std::is_same_v<E, half>) {
    if (!(x < y || x > y)) {
      return x == y ? y : x + y;
    }
    const int step = (x < y) == (x > 0) ? 1 : -1;
    return half_of_bits(x == 0 ? (y < 0 ? 0x8001 : 1) : encode_half(x) + step);
  } else {
    return TANDEM_C(nextafter, x, y);
  }
}

template <typename E, typename T>
T fused_multiply_add(T x, T y, T z) {
  if constexpr (std::is_same_v<E, half>) {
    // In float, the sum could round to a tie between two halves.
    return half(static_cast<double>(x * y) + z);
  } else {
    return TANDEM_C(fma, x, y, z);
  }
}

template <typename Bits>
auto quiet_nan(Bits code) {
  using Floating = std::conditional_t<sizeof(Bits) == 2, half, std::conditional_t<sizeof(Bits) == 4, float, double>>;
  constexpr Bits payload = (Bits{1} << (std::numeric_limits<Floating>::digits - 2)) - 1;
  return bit_cast<Floating>(
      static_cast<Bits>(bit_cast<Bits>(std::numeric_limits<Floating>::quiet_NaN()) | (code & payload)));
}

template <typename X>
using IfNanCode = Requires<std::is_unsigned_v<ElementType<X>> && (sizeof(ElementType<X>) > 1)>;

template <typename T>
T split_exponent(int& exponent, T x) {
  return TANDEM_C(frexp, x, &exponent);
}

template <typename T>
T log_gamma_and_sign(int& sign, T x) {
  return TANDEM_OPENCL(lgamma_r, x, &sign);
}

template <typename T>
T remainder_and_quotient(int& quotient, T x, T y) {
  return TANDEM_OPENCL(remquo, x, y, &quotient);
}

template <typename E, typename T>
T split_integer(E& whole, T x) {
  const T truncated = TANDEM_C(trunc, x);
  whole = truncated;
  return TANDEM_C(copysign, __builtin_isinf(x) ? T{0} : x - truncated, x);
}

template <typename E, typename T>
T split_floor(E& whole, T x) {
  constexpr T below_one = 1 - T{std::numeric_limits<E>::epsilon()} / 2;
  const T floor = TANDEM_C(floor, x);
  whole = floor;
  if (x == 0 || __builtin_isinf(x)) {
    return TANDEM_C(copysign, T{0}, x);
  }
  return __builtin_isnan(x) ? x : TANDEM_C(fmin, x - floor, below_one);
}

template <typename E, typename T>
T sine_and_cosine(E& cosine, T x) {
  cosine = TANDEM_C(cos, x);
  return TANDEM_C(sin, x);
}

/// Like map, but `function` also writes an element of `second`, which it takes first.
template <typename Function, typename Second, typename... Arguments>
auto map_with_second(const Function& function, Second& second, const Arguments&... arguments) {
  using E = ElementType<Arguments...>;
  // The second result may overwrite an argument.
  Plain<Shape<Second>> written;
  const auto result = build<ResultShape<Arguments...>>([&](std::size_t i) {
    if constexpr (is_array<Second>) {
      return narrowed<E>(function(written[i], widened<E>(arguments, i)...));
    } else {
      return narrowed<E>(function(written, widened<E>(arguments, i)...));
    }
  });
  second = written;
  return result;
}

}  // namespace detail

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
TANDEM_DEFINE(fmod) TANDEM_DEFINE(hypot) TANDEM_DEFINE(pow) TANDEM_DEFINE(remainder)
#undef TANDEM_DEFINE

#define TANDEM_DEFINE(name) TANDEM_UNARY(IfReals, name, TANDEM_OPENCL(name, x))
TANDEM_OPENCL_UNARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE
#define TANDEM_DEFINE(name) TANDEM_BINARY(IfReals, name, TANDEM_OPENCL(name, x, y))
TANDEM_OPENCL_BINARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE

TANDEM_UNARY(IfNanCode, nan, detail::quiet_nan(x))
TANDEM_BINARY(IfReals, nextafter, detail::next_after<detail::ElementType<X, Y>>(x, y))
TANDEM_TERNARY(IfReals, fma, detail::fused_multiply_add<detail::ElementType<X, Y, Z>>(x, y, z))
TANDEM_TERNARY(IfReals, mad, (x * y) + z)
TANDEM_BINARY(IfReals, maxmag, sycl::fabs(x) > sycl::fabs(y) ? x : sycl::fabs(y) > sycl::fabs(x) ? y : sycl::fmax(x, y))
TANDEM_BINARY(IfReals, minmag, sycl::fabs(x) < sycl::fabs(y) ? x : sycl::fabs(y) < sycl::fabs(x) ? y : sycl::fmin(x, y))

#define TANDEM_WITH_INTEGER(name, CALL)                                                          \
  template <typename X, typename Whole, detail::IfReals<X> = 0, detail::IfIntegers<Whole> = 0>           \
  auto name(const X& x, const Whole& n) {                                                            \
    using E = detail::ElementType<X>;                                                            \
    using T = detail::Widened<E>;                                                                \
    return detail::build<detail::ResultShape<X>>(                                                \
        [&](std::size_t i) -> E { return CALL(name, detail::widened<E>(x, i), detail::widened<int>(n, i)); }); \
  }
TANDEM_WITH_INTEGER(ldexp, TANDEM_C)
TANDEM_WITH_INTEGER(pown, TANDEM_OPENCL)
TANDEM_WITH_INTEGER(rootn, TANDEM_OPENCL)
#undef TANDEM_WITH_INTEGER

// The second result goes through a multi_ptr or an ordinary pointer. Numbers have overloads of their own because the
// standard gives those the pointer as their only template parameter.
#define TANDEM_SECOND(function, ...) \
  detail::map_with_second([](auto& out, auto... in) { return detail::function(out, in...); }, *second, __VA_ARGS__)
#define TANDEM_WITH_SECOND_RESULT(name, function)                                                              \
  template <typename X, typename Pointer, detail::IfReals<X> = 0, detail::Requires<detail::is_array<X>> = 0>   \
  auto name(const X& x, Pointer second) { return TANDEM_SECOND(function, x); }                                 \
  template <typename Pointer, typename X, detail::IfReals<X> = 0, detail::Requires<!detail::is_array<X>> = 0>  \
  auto name(const X& x, Pointer second) { return TANDEM_SECOND(function, x); }
TANDEM_WITH_SECOND_RESULT(frexp, split_exponent)
TANDEM_WITH_SECOND_RESULT(lgamma_r, log_gamma_and_sign)
TANDEM_WITH_SECOND_RESULT(modf, split_integer)
TANDEM_WITH_SECOND_RESULT(fract, split_floor)
TANDEM_WITH_SECOND_RESULT(sincos, sine_and_cosine)
#undef TANDEM_WITH_SECOND_RESULT

template <typename X, typename Y, typename Pointer, detail::IfReals<X, Y> = 0, detail::Requires<detail::is_array<X>> = 0>
auto remquo(const X& x, const Y& y, Pointer second) { return TANDEM_SECOND(remainder_and_quotient, x, y); }
template <typename Pointer, typename X, typename Y, detail::IfReals<X, Y> = 0, detail::Requires<!detail::is_array<X>> = 0>
auto remquo(const X& x, const Y& y, Pointer second) { return TANDEM_SECOND(remainder_and_quotient, x, y); }
#undef TANDEM_SECOND
// clang-format on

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
