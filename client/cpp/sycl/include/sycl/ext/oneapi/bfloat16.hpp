// DPC++'s bfloat16: the upper half of a float. Arithmetic is done in float, and rounded after each operation.
#pragma once

#include <sycl/half.hpp>
#include <utility>

#define SYCL_EXT_ONEAPI_BFLOAT16 1

namespace sycl {
namespace detail {

inline constexpr int bfloat16_shift = 16;

/// Rounds to the nearest, and ties to even.
constexpr std::uint16_t encode_bfloat16(float value) {
  constexpr std::uint32_t quiet = 0x400000;
  const auto bits = bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > float_infinity_bits;
  return static_cast<std::uint16_t>((is_nan ? bits | quiet : bits + 0x7fff + ((bits >> bfloat16_shift) & 1)) >>
                                    bfloat16_shift);
}

/// Unlike a half, a bfloat16 with any other number gives a bfloat16.
template <typename A, typename B>
using IfBfloat16Operands =
    Requires<(is_bfloat16<A> || is_bfloat16<B>) && is_number<Widened<A>> && is_number<Widened<B>>>;

}  // namespace detail

namespace ext::oneapi {

class bfloat16 {
 public:
  bfloat16() = default;
  constexpr bfloat16(float value) : bits_(sycl::detail::encode_bfloat16(value)) {}
  template <typename T, sycl::detail::Requires<sycl::detail::is_number<T>> = 0>
  constexpr bfloat16(T value) : bfloat16(sycl::detail::round_to_odd(value)) {}

  constexpr operator float() const { return bit_cast<float>(std::uint32_t{bits_} << sycl::detail::bfloat16_shift); }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_OPERATOR(op, assign)                                             \
  template <typename A, typename B, sycl::detail::IfBfloat16Operands<A, B> = 0> \
  friend constexpr bfloat16 operator op(A a, B b) {                             \
    return static_cast<float>(a) op static_cast<float>(b);                      \
  }                                                                             \
  constexpr bfloat16& operator assign(bfloat16 other) { return *this = *this op other; }
  // NOLINTEND(bugprone-macro-parentheses)
  TANDEM_OPERATOR(+, +=)
  TANDEM_OPERATOR(-, -=)
  TANDEM_OPERATOR(*, *=)
  TANDEM_OPERATOR(/, /=)
#undef TANDEM_OPERATOR

  constexpr bfloat16 operator-() const { return bit_cast<bfloat16>(static_cast<std::uint16_t>(bits_ ^ 0x8000)); }
  constexpr bfloat16& operator++() { return *this += 1; }
  constexpr bfloat16& operator--() { return *this -= 1; }
  bfloat16 operator++(int) { return std::exchange(*this, *this + 1); }
  bfloat16 operator--(int) { return std::exchange(*this, *this - 1); }

 private:
  std::uint16_t bits_;
};

}  // namespace ext::oneapi
}  // namespace sycl

template <>
struct std::hash<sycl::ext::oneapi::bfloat16> : std::hash<float> {};

/// What is not given here is as for float.
template <>
class std::numeric_limits<sycl::ext::oneapi::bfloat16> : public std::numeric_limits<float> {
  using Value = sycl::ext::oneapi::bfloat16;

 public:
  static constexpr bool is_iec559 = false;
  static constexpr int digits = 8;
  static constexpr int digits10 = 2;
  static constexpr int max_digits10 = 4;

  static constexpr Value min() noexcept { return 0x1p-126F; }
  static constexpr Value max() noexcept { return 0x1.fep127F; }
  static constexpr Value lowest() noexcept { return -max(); }
  static constexpr Value epsilon() noexcept { return 0x1p-7F; }
  static constexpr Value round_error() noexcept { return 0.5F; }
  static constexpr Value denorm_min() noexcept { return 0x1p-133F; }
  static constexpr Value infinity() noexcept { return numeric_limits<float>::infinity(); }
  static constexpr Value quiet_NaN() noexcept { return numeric_limits<float>::quiet_NaN(); }
  static constexpr Value signaling_NaN() noexcept { return sycl::bit_cast<Value>(std::uint16_t{0x7fa0}); }
};
