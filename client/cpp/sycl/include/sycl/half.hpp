// half, and the other scalar types.
//
// A half is 16 bits that integer code converts, unless the device has instructions that give the same results.
// Arithmetic is done in float, which is wide enough that rounding twice changes nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <limits>
#include <sycl/bit_cast.hpp>
#include <sycl/detail/work_item.hpp>

namespace sycl {

class half;
namespace ext::oneapi {
class bfloat16;
}

namespace detail {

template <typename T>
inline constexpr bool is_bfloat16 = std::is_same_v<T, ext::oneapi::bfloat16>;

inline constexpr std::uint32_t float_infinity_bits = 0x7f800000;
inline constexpr std::uint32_t half_infinity_bits = 0x7c00;
/// How many more bits a float's fraction has.
inline constexpr int half_shift = 13;
/// The difference of the exponents' biases, in its place in a float.
inline constexpr std::uint32_t half_rebias = (127 - 15) << 23;

/// Rounds to the nearest, and ties to even.
constexpr std::uint16_t encode_half(float value) {
#ifdef __SYCL_DEVICE_ONLY__
  if (!__builtin_is_constant_evaluated() && __tandem_has_halves() != 0) {
    return bit_cast<std::uint16_t>(static_cast<_Float16>(value));
  }
#endif
  const auto bits = bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7fffffff;
  const std::uint32_t kept = size >> half_shift;
  std::uint32_t result = (size - half_rebias + 0xfff + (kept & 1)) >> half_shift;
  if (size < bit_cast<std::uint32_t>(0x1p-14F)) {
    // The last place of 0.5 is that of a subnormal half, so the sum does the rounding.
    result = bit_cast<std::uint32_t>(bit_cast<float>(size) + 0.5F) - bit_cast<std::uint32_t>(0.5F);
  } else if (size >= bit_cast<std::uint32_t>(0x1p16F)) {
    result = half_infinity_bits | (size > float_infinity_bits ? 0x200 | (kept & 0x1ff) : 0);
  }
  return static_cast<std::uint16_t>(((bits >> 16) & 0x8000) | result);
}

constexpr float decode_half(std::uint32_t bits) {
#ifdef __SYCL_DEVICE_ONLY__
  if (!__builtin_is_constant_evaluated() && __tandem_has_halves() != 0) {
    return bit_cast<_Float16>(static_cast<std::uint16_t>(bits));
  }
#endif
  const std::uint32_t size = bits & 0x7fff;
  std::uint32_t result = (size << half_shift) + (size >= half_infinity_bits ? 2 * half_rebias : half_rebias);
  if (size < 0x400) {
    result = bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(size)) * 0x1p-24F);
  }
  return bit_cast<float>(((bits & 0x8000) << 16) | result);
}

/// A float that rounds to the same 16 bits as `value`: an inexact one is made odd, so that it is never taken for a tie.
template <typename T>
constexpr float round_to_odd(T value) {
  const auto nearest = static_cast<float>(value);
  if constexpr (std::is_floating_point_v<T> && sizeof(T) > sizeof(float)) {
    const T back = nearest;
    if (back < value || back > value) {
      const bool went_outwards = (back > value) == (value > 0);
      return bit_cast<float>((bit_cast<std::uint32_t>(nearest) - (went_outwards ? 1 : 0)) | 1);
    }
  }
  return nearest;
}

/// A half with a half or an integer gives a half. With a float or a double it converts to that type.
template <typename T>
using IfHalfOperand = Requires<std::is_same_v<T, half> || std::is_integral_v<T>>;

}  // namespace detail

class half {
 public:
  half() = default;
  constexpr half(float value) : bits_(detail::encode_half(value)) {}
  template <typename T, detail::Requires<std::is_arithmetic_v<T> || detail::is_bfloat16<T>> = 0>
  constexpr half(T value) : half(detail::round_to_odd(value)) {}

  constexpr operator float() const { return detail::decode_half(bits_); }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_OPERATOR(op, assign)                                                                  \
  template <typename A, typename B, detail::IfHalfOperand<A> = 0, detail::IfHalfOperand<B> = 0>      \
  friend constexpr half operator op(A a, B b) {                                                      \
    return static_cast<float>(a) op static_cast<float>(b);                                           \
  }                                                                                                  \
  template <typename T, typename = decltype(half(std::declval<half>() op std::declval<const T&>()))> \
  constexpr half& operator assign(const T& other) {                                                  \
    return *this = *this op other;                                                                   \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  TANDEM_OPERATOR(+, +=)
  TANDEM_OPERATOR(-, -=)
  TANDEM_OPERATOR(*, *=)
  TANDEM_OPERATOR(/, /=)
#undef TANDEM_OPERATOR

  constexpr half operator+() const { return *this; }
  constexpr half operator-() const { return bit_cast<half>(static_cast<std::uint16_t>(bits_ ^ 0x8000)); }
  constexpr half& operator++() { return *this += 1; }
  constexpr half& operator--() { return *this -= 1; }
  constexpr half operator++(int) {
    const half before = *this;
    ++*this;
    return before;
  }
  constexpr half operator--(int) {
    const half before = *this;
    --*this;
    return before;
  }

  template <typename Char, typename Traits>
  friend std::basic_istream<Char, Traits>& operator>>(std::basic_istream<Char, Traits>& input, half& value) {
    double read = 0;
    input >> read;
    value = read;
    return input;
  }

 private:
  std::uint16_t bits_;
};

using byte = std::uint8_t;
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;

namespace opencl {
using cl_bool = bool;
using cl_char = std::int8_t;
using cl_uchar = std::uint8_t;
using cl_short = std::int16_t;
using cl_ushort = std::uint16_t;
using cl_int = std::int32_t;
using cl_uint = std::uint32_t;
using cl_long = std::int64_t;
using cl_ulong = std::uint64_t;
using cl_half = half;
using cl_float = float;
using cl_double = double;
}  // namespace opencl

namespace detail {

template <typename T>
inline constexpr bool is_real = std::is_floating_point_v<T> || std::is_same_v<T, half>;
template <typename T>
inline constexpr bool is_number = std::is_arithmetic_v<T> || std::is_same_v<T, half>;

/// The type in which T's arithmetic is done.
template <typename T>
using Widened = std::conditional_t<std::is_same_v<T, half> || is_bfloat16<T>, float, T>;

template <typename T>
using CommonWithHalf = std::enable_if<is_number<T>, std::conditional_t<std::is_floating_point_v<T>, T, half>>;

constexpr half half_of_bits(std::uint16_t bits) { return bit_cast<half>(bits); }

}  // namespace detail
}  // namespace sycl

template <typename T>
struct std::common_type<sycl::half, T> : sycl::detail::CommonWithHalf<std::decay_t<T>> {};
template <typename T>
struct std::common_type<T, sycl::half> : sycl::detail::CommonWithHalf<std::decay_t<T>> {};
template <>
struct std::common_type<sycl::half, sycl::half> : sycl::detail::CommonWithHalf<sycl::half> {};

template <>
struct std::hash<sycl::half> : std::hash<float> {};

/// What is not given here is as for float.
template <>
class std::numeric_limits<sycl::half> : public std::numeric_limits<float> {
 public:
  static constexpr int digits = 11;
  static constexpr int digits10 = 3;
  static constexpr int max_digits10 = 5;
  static constexpr int min_exponent = -13;
  static constexpr int min_exponent10 = -4;
  static constexpr int max_exponent = 16;
  static constexpr int max_exponent10 = 4;

  static constexpr sycl::half min() noexcept { return 0x1p-14F; }
  static constexpr sycl::half max() noexcept { return 65504; }
  static constexpr sycl::half lowest() noexcept { return -max(); }
  static constexpr sycl::half epsilon() noexcept { return 0x1p-10F; }
  static constexpr sycl::half round_error() noexcept { return 0.5F; }
  static constexpr sycl::half denorm_min() noexcept { return 0x1p-24F; }
  static constexpr sycl::half infinity() noexcept { return sycl::detail::half_of_bits(0x7c00); }
  static constexpr sycl::half quiet_NaN() noexcept { return sycl::detail::half_of_bits(0x7e00); }
  static constexpr sycl::half signaling_NaN() noexcept { return sycl::detail::half_of_bits(0x7d00); }
};
