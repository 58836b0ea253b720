// Converts one number with a given rounding, without touching the processor's rounding mode.
#pragma once

#include <cstddef>
#include <sycl/detail/shape.hpp>

namespace sycl {

enum class rounding_mode { automatic, rte, rtz, rtp, rtn };

namespace detail {

/// `automatic` goes by the type converted from, so here it is to the nearest.
template <rounding_mode Mode, typename Floating>
Floating round_to_whole(Floating value) {
  constexpr bool single = std::is_same_v<Floating, float>;
  if constexpr (Mode == rounding_mode::rtz) {
    return single ? __builtin_truncf(value) : __builtin_trunc(value);
  } else if constexpr (Mode == rounding_mode::rtp) {
    return single ? __builtin_ceilf(value) : __builtin_ceil(value);
  } else if constexpr (Mode == rounding_mode::rtn) {
    return single ? __builtin_floorf(value) : __builtin_floor(value);
  } else {
    return single ? __builtin_rintf(value) : __builtin_rint(value);
  }
}

/// 1 if rounding took the number away from zero, -1 if towards it, and 0 if it was exact or NaN.
template <typename Floating, typename From>
int rounding_direction(Floating rounded, From exact) {
  const auto compare = [](auto a, auto b) { return static_cast<int>(a > b) - static_cast<int>(a < b); };
  const Floating size = rounded < 0 ? -rounded : rounded;
  if constexpr (std::is_floating_point_v<From>) {
    return compare(size, exact < 0 ? -exact : exact);
  } else {
    const auto bits = static_cast<std::uint64_t>(exact);
    return size >= 0x1p64F ? 1 : compare(static_cast<std::uint64_t>(size), exact > 0 ? bits : 0 - bits);
  }
}

template <typename To, rounding_mode Mode, typename From>
To convert_element(From value) {
  if constexpr (!std::is_same_v<From, Widened<From>>) {
    return convert_element<To, Mode, float>(value);
  } else if constexpr (std::is_same_v<From, std::byte> || std::is_same_v<From, bool>) {
    return convert_element<To, Mode>(static_cast<int>(value));
  } else if constexpr (!is_real<Widened<To>> && is_real<From>) {
    return static_cast<To>(round_to_whole<Mode>(value));
  } else if constexpr (!is_real<Widened<To>> || Mode == rounding_mode::automatic || Mode == rounding_mode::rte) {
    return static_cast<To>(value);
  } else {
    // If the nearest lies on the wrong side, its neighbour is the answer, and has the adjacent bits.
    const auto nearest = static_cast<To>(value);
    const int direction = rounding_direction<Widened<To>>(nearest, value);
    const bool outwards = Mode == (value > 0 ? rounding_mode::rtp : rounding_mode::rtn);
    const int step = (outwards ? direction < 0 : direction > 0) ? -direction : 0;
    return bit_cast<To>(static_cast<MaskElement<To>>(bit_cast<MaskElement<To>>(nearest) + step));
  }
}

}  // namespace detail
}  // namespace sycl
