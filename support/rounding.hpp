#pragma once

#include <concepts>
#include <type_traits>

namespace tandem::support {

/// For a number that is not negative, and far from its type's limit.
template <std::integral Number>
constexpr Number divide_up(Number number, std::type_identity_t<Number> divisor) {
  return (number + divisor - 1) / divisor;
}

/// To a multiple of `unit`.
template <std::integral Number>
constexpr Number round_up(Number number, std::type_identity_t<Number> unit) {
  return divide_up(number, unit) * unit;
}

}  // namespace tandem::support
