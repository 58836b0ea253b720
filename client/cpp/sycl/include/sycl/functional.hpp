// The function objects of reductions and group algorithms, and their identities.
#pragma once

#include <functional>
#include <limits>
#include <sycl/detail/shape.hpp>

namespace sycl {

using std::bit_and;
using std::bit_or;
using std::bit_xor;
using std::logical_and;
using std::logical_or;
using std::multiplies;
using std::plus;

namespace detail {

template <typename T, typename Function>
constexpr T each_pair(const T& a, const T& b, const Function& function) {
  if constexpr (is_array<T>) {
    return build<Shape<T>>([&](std::size_t i) { return function(a[i], b[i]); });
  } else {
    return function(a, b);
  }
}

}  // namespace detail

template <typename T = void>
struct minimum {
  constexpr T operator()(const T& a, const T& b) const {
    return detail::each_pair(a, b, [](const auto& x, const auto& y) { return y < x ? y : x; });
  }
};
template <>
struct minimum<void> {
  template <typename A, typename B>
  constexpr std::common_type_t<A, B> operator()(const A& a, const B& b) const {
    return minimum<std::common_type_t<A, B>>{}(a, b);
  }
};

template <typename T = void>
struct maximum {
  constexpr T operator()(const T& a, const T& b) const {
    return detail::each_pair(a, b, [](const auto& x, const auto& y) { return x < y ? y : x; });
  }
};
template <>
struct maximum<void> {
  template <typename A, typename B>
  constexpr std::common_type_t<A, B> operator()(const A& a, const B& b) const {
    return maximum<std::common_type_t<A, B>>{}(a, b);
  }
};

namespace detail {

template <template <typename> class Family, typename Operation, typename T>
inline constexpr bool is_operation = std::is_same_v<Operation, Family<T>> || std::is_same_v<Operation, Family<void>>;

/// For an operation on T, whose elements are of type Element. Returns void if none is known.
template <typename Operation, typename T, typename Element = T>
constexpr auto identity_of() {
  using Limits = std::numeric_limits<Element>;
  constexpr bool is_integer = std::is_integral_v<Element>;
  constexpr bool is_bool = std::is_same_v<T, bool>;
  if constexpr (is_array<Element>) {
    return identity_of<Operation, T, typename Shape<Element>::Element>();
  } else if constexpr (!is_number<Widened<Element>>) {
    return;
  } else if constexpr (is_operation<plus, Operation, T> || (is_bool && is_operation<logical_or, Operation, T>) ||
                       (is_integer && (is_operation<bit_or, Operation, T> || is_operation<bit_xor, Operation, T>))) {
    return T(Element{0});
  } else if constexpr (is_operation<multiplies, Operation, T> || (is_bool && is_operation<logical_and, Operation, T>)) {
    return T(Element{1});
  } else if constexpr (is_integer && is_operation<bit_and, Operation, T>) {
    return T(static_cast<Element>(-1));
  } else if constexpr (is_operation<minimum, Operation, T>) {
    return T(Limits::has_infinity ? Limits::infinity() : Limits::max());
  } else if constexpr (is_operation<maximum, Operation, T>) {
    return T(Limits::has_infinity ? static_cast<Element>(-Limits::infinity()) : Limits::lowest());
  }
}

}  // namespace detail

template <typename Operation, typename T>
struct has_known_identity
    : std::bool_constant<!std::is_void_v<decltype(detail::identity_of<Operation, std::remove_cv_t<T>>())>> {};
template <typename Operation, typename T>
inline constexpr bool has_known_identity_v = has_known_identity<Operation, T>::value;

template <typename Operation, typename T>
struct known_identity {
  static_assert(has_known_identity_v<Operation, T>, "this operation has no known identity for this type");
  static constexpr T value = detail::identity_of<Operation, std::remove_cv_t<T>>();
};
template <typename Operation, typename T>
inline constexpr T known_identity_v = known_identity<Operation, T>::value;

}  // namespace sycl
