#pragma once

#include <type_traits>

namespace tandem::scheduler {

/// Has room for products of 64-bit numbers.
__extension__ using Wide = __int128;

/// Rounds down. The divisor is positive.
template <typename Signed>
constexpr Signed floor_divide(Signed dividend, std::type_identity_t<Signed> divisor) {
  if (divisor == 1) {
    return dividend;
  }
  return dividend >= 0 ? dividend / divisor : ((dividend + 1) / divisor) - 1;
}

template <typename Signed>
constexpr Signed ceil_divide(Signed dividend, std::type_identity_t<Signed> divisor) {
  return -floor_divide(-dividend, divisor);
}

}  // namespace tandem::scheduler
