// The integer functions. min, max and clamp are in common.hpp.
#pragma once

#include <limits>
#include <sycl/builtins/maths.hpp>

namespace sycl {
namespace detail {

template <typename T>
inline constexpr int bits_in = 8 * sizeof(T);

/// Widened without its sign.
template <typename T>
constexpr std::uint64_t bits_of(T x) {
  return static_cast<std::make_unsigned_t<T>>(x);
}

template <typename T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return sycl::fabs(x);
  } else if constexpr (std::is_signed_v<T>) {
    return x < 0 ? static_cast<T>(0 - bits_of(x)) : x;
  } else {
    return x;
  }
}

template <typename T>
T saturated(bool upwards) {
  return upwards ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
}

template <typename T>
T add_saturating(T x, T y) {
  const auto sum = static_cast<T>(bits_of(x) + bits_of(y));
  return (y > 0 ? sum < x : sum > x) ? saturated<T>(y > 0) : sum;
}

template <typename T>
T subtract_saturating(T x, T y) {
  const auto difference = static_cast<T>(bits_of(x) - bits_of(y));
  return (y > 0 ? difference > x : difference < x) ? saturated<T>(y <= 0) : difference;
}

template <typename T>
T high_half_of_product(T x, T y) {
  if constexpr (sizeof(T) < 8) {
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    return static_cast<T>((static_cast<Wide>(x) * static_cast<Wide>(y)) >> bits_in<T>);
  } else {
    // Long multiplication in 32-bit digits, as devices have no 128-bit type.
    constexpr std::uint64_t digit = 0xffffffff;
    const std::uint64_t a = x;
    const std::uint64_t b = y;
    const std::uint64_t first = (a >> 32) * (b & digit) + (((a & digit) * (b & digit)) >> 32);
    const std::uint64_t second = (a & digit) * (b >> 32) + (first & digit);
    std::uint64_t high = (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
    if constexpr (std::is_signed_v<T>) {
      high -= (x < 0 ? b : 0) + (y < 0 ? a : 0);
    }
    return static_cast<T>(high);
  }
}

/// What the upper half of a double-width number holds if the number is just `low`.
template <typename T>
T sign_extension(T low) {
  return std::is_signed_v<T> ? static_cast<T>(low >> (bits_in<T> - 1)) : 0;
}

template <typename T>
T multiply_add_saturating(T x, T y, T z) {
  const auto low = static_cast<T>(bits_of(x) * bits_of(y) + bits_of(z));
  const bool carry = bits_of(low) < bits_of(z);
  const auto high = static_cast<T>(bits_of(high_half_of_product(x, y)) + bits_of(sign_extension(z)) + carry);
  return high == sign_extension(low) ? low : saturated<T>(sign_extension(high) == 0);
}

template <typename T>
T rotate_left(T x, T count) {
  const unsigned left = bits_of(count) % bits_in<T>;
  return static_cast<T>((bits_of(x) << left) | (bits_of(x) >> ((bits_in<T> - left) % bits_in<T>)));
}

template <typename T>
auto join_halves(T high, T low) {
  static_assert(sizeof(T) < 8, "upsample has no wider type to give");
  using Signed =
      std::conditional_t<sizeof(T) == 1, std::int16_t, std::conditional_t<sizeof(T) == 2, std::int32_t, std::int64_t>>;
  using Wide = std::conditional_t<std::is_signed_v<T>, Signed, std::make_unsigned_t<Signed>>;
  return static_cast<Wide>((bits_of(high) << bits_in<T>) | bits_of(low));
}

}  // namespace detail

TANDEM_UNARY(IfNumbers, abs, detail::magnitude(x))
TANDEM_BINARY(IfIntegers, abs_diff,
              static_cast<T>(x > y ? detail::bits_of(x) - detail::bits_of(y) : detail::bits_of(y) - detail::bits_of(x)))
TANDEM_BINARY(IfIntegers, add_sat, detail::add_saturating(x, y))
TANDEM_BINARY(IfIntegers, sub_sat, detail::subtract_saturating(x, y))
TANDEM_BINARY(IfIntegers, hadd, static_cast<T>((x >> 1) + (y >> 1) + (x & y & 1)))
TANDEM_BINARY(IfIntegers, rhadd, static_cast<T>((x >> 1) + (y >> 1) + ((x | y) & 1)))
TANDEM_UNARY(IfIntegers, clz,
             static_cast<T>(x == 0 ? detail::bits_in<T>
                                   : __builtin_clzll(detail::bits_of(x)) - (64 - detail::bits_in<T>)))
TANDEM_UNARY(IfIntegers, ctz, static_cast<T>(x == 0 ? detail::bits_in<T> : __builtin_ctzll(detail::bits_of(x))))
TANDEM_UNARY(IfIntegers, popcount, static_cast<T>(__builtin_popcountll(detail::bits_of(x))))
TANDEM_BINARY(IfIntegers, rotate, detail::rotate_left(x, y))
TANDEM_BINARY(IfIntegers, mul_hi, detail::high_half_of_product(x, y))
TANDEM_TERNARY(IfIntegers, mad_hi,
               static_cast<T>(detail::bits_of(detail::high_half_of_product(x, y)) + detail::bits_of(z)))
TANDEM_TERNARY(IfIntegers, mad_sat, detail::multiply_add_saturating(x, y, z))
TANDEM_BINARY(IfIntegers, mul24, static_cast<T>(detail::bits_of(x) * detail::bits_of(y)))
TANDEM_TERNARY(IfIntegers, mad24, static_cast<T>(detail::bits_of(x) * detail::bits_of(y) + detail::bits_of(z)))

template <typename High, typename Low, detail::IfIntegers<High, Low> = 0>
auto upsample(const High& high, const Low& low) {
  using T = detail::ElementType<High>;
  return detail::build<detail::ResultShape<High>>(
      [&](std::size_t i) { return detail::join_halves<T>(detail::element(high, i), detail::element(low, i)); });
}

}  // namespace sycl
