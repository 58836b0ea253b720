// The maths functions for bfloat16, and for its vecs and marrays.
#pragma once

#include <sycl/builtins/maths.hpp>
#include <sycl/builtins/relational.hpp>
#include <sycl/ext/oneapi/bfloat16.hpp>

namespace sycl {
namespace detail {

template <typename T>
using IfBfloat16s = Requires<is_bfloat16<T> || (is_array<T> && is_bfloat16<typename Shape<T>::Element>)>;

/// Applies a function of floats to each element.
template <typename Function, typename T, typename... Others>
auto map_bfloat16(const Function& function, const T& first, const Others&... others) {
  return build<Shape<T>>([&](std::size_t i) {
    return ext::oneapi::bfloat16(
        function(static_cast<float>(element(first, i)), static_cast<float>(element(others, i))...));
  });
}

/// Rounds to the same bfloat16 as the exact result. The product is exact, and an inexact sum is made odd.
inline double multiply_add_to_odd(double x, double y, double z) {
  const double product = x * y;
  const double sum = product + z;
  const double lost = __builtin_fabs(product) < __builtin_fabs(z) ? product - (sum - z) : z - (sum - product);
  const bool is_inexact = lost < 0 || lost > 0;
  return is_inexact ? bit_cast<double>((bit_cast<std::uint64_t>(sum) - ((lost < 0) == (sum > 0) ? 1 : 0)) | 1) : sum;
}

namespace bfloat16_maths {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_BFLOAT16(name, function)                                                        \
  template <typename T, typename... Others, IfBfloat16s<T> = 0>                                \
  auto name(const T& first, const Others&... others) {                                         \
    return map_bfloat16([](auto... values) { return function(values...); }, first, others...); \
  }
// NOLINTEND(bugprone-macro-parentheses)
TANDEM_BFLOAT16(ceil, sycl::ceil)
TANDEM_BFLOAT16(cos, sycl::cos)
TANDEM_BFLOAT16(exp, sycl::exp)
TANDEM_BFLOAT16(exp10, sycl::exp10)
TANDEM_BFLOAT16(exp2, sycl::exp2)
TANDEM_BFLOAT16(fabs, sycl::fabs)
TANDEM_BFLOAT16(floor, sycl::floor)
TANDEM_BFLOAT16(fmax, sycl::fmax)
TANDEM_BFLOAT16(fmin, sycl::fmin)
TANDEM_BFLOAT16(log, sycl::log)
TANDEM_BFLOAT16(log10, sycl::log10)
TANDEM_BFLOAT16(log2, sycl::log2)
TANDEM_BFLOAT16(rint, sycl::rint)
TANDEM_BFLOAT16(rsqrt, sycl::rsqrt)
TANDEM_BFLOAT16(sin, sycl::sin)
TANDEM_BFLOAT16(sqrt, sycl::sqrt)
TANDEM_BFLOAT16(trunc, sycl::trunc)
TANDEM_BFLOAT16(fma, multiply_add_to_odd)
#undef TANDEM_BFLOAT16

template <typename T, IfBfloat16s<T> = 0>
auto isnan(const T& x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

}  // namespace bfloat16_maths
}  // namespace detail

// The specification has them in the first namespace, and DPC++ in the second. As there, an unqualified call does not
// find them, and so gives a float.
namespace ext::oneapi {
using namespace sycl::detail::bfloat16_maths;
namespace experimental {
using namespace sycl::detail::bfloat16_maths;
}
}  // namespace ext::oneapi
}  // namespace sycl
