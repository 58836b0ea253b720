// Turns a function of numbers into a built-in that also takes vecs, swizzles and marrays.
//
// The built-ins are templates, so that with `using namespace sycl` a call that the C library can take is not ambiguous.
#pragma once

#include <sycl/detail/work_item.hpp>
#include <sycl/vec.hpp>

namespace sycl::detail {

template <typename First, typename... Rest>
auto first_array_shape() {
  if constexpr (is_array<First>) {
    return Shape<First>{};
  } else {
    return first_array_shape<Rest...>();
  }
}

/// The shape of the first array among the arguments, or else the type that all the numbers convert to.
template <typename... Arguments>
auto result_shape(const Shape<Arguments>*... /*all are numbers or arrays*/) {
  if constexpr ((is_array<Arguments> || ...)) {
    using Result = decltype(first_array_shape<Arguments...>());
    static_assert(((!is_array<Arguments> || Shape<Arguments>::count == Result::count) && ...),
                  "the arguments differ in length");
    return Result{};
  } else {
    return ScalarShape<std::common_type_t<typename Shape<Arguments>::Element...>>{};
  }
}

template <typename... Arguments>
using ResultShape = decltype(result_shape<Arguments...>(static_cast<Shape<Arguments>*>(nullptr)...));
template <typename... Arguments>
using ElementType = typename ResultShape<Arguments...>::Element;

template <typename... Arguments>
using IfNumbers = Requires<std::is_arithmetic_v<ElementType<Arguments...>>>;
template <typename... Arguments>
using IfIntegers = Requires<std::is_integral_v<ElementType<Arguments...>>>;
template <typename... Arguments>
using IfReals =
    Requires<std::is_same_v<ElementType<Arguments...>, float> || std::is_same_v<ElementType<Arguments...>, double>>;

/// Gives `function(i)` for each element of the shape.
template <typename ResultShape, typename Function>
auto build(const Function& function) {
  if constexpr (ResultShape::is_array) {
    return generate<typename ResultShape::template With<decltype(function(0))>, ResultShape::count>(function);
  } else {
    return function(0);
  }
}

/// Applies `function` to each element, with every argument converted to the common element type.
template <typename Function, typename... Arguments>
auto map(const Function& function, const Arguments&... arguments) {
  using Result = ResultShape<Arguments...>;
  return build<Result>(
      [&](std::size_t i) { return function(static_cast<typename Result::Element>(element(arguments, i))...); });
}

}  // namespace sycl::detail

// Each defines the built-in `name` for arguments that meet `Constraint`, by an expression in the numbers x, y and z,
// whose type is T.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_UNARY(Constraint, name, ...)                     \
  template <typename X, detail::Constraint<X> = 0>              \
  auto name(const X& first) {                                   \
    using T = detail::ElementType<X>;                           \
    return detail::map([](T x) { return __VA_ARGS__; }, first); \
  }
#define TANDEM_BINARY(Constraint, name, ...)                                 \
  template <typename X, typename Y, detail::Constraint<X, Y> = 0>            \
  auto name(const X& first, const Y& second) {                               \
    using T = detail::ElementType<X, Y>;                                     \
    return detail::map([](T x, T y) { return __VA_ARGS__; }, first, second); \
  }
#define TANDEM_TERNARY(Constraint, name, ...)                                            \
  template <typename X, typename Y, typename Z, detail::Constraint<X, Y, Z> = 0>         \
  auto name(const X& first, const Y& second, const Z& third) {                           \
    using T = detail::ElementType<X, Y, Z>;                                              \
    return detail::map([](T x, T y, T z) { return __VA_ARGS__; }, first, second, third); \
  }
// NOLINTEND(bugprone-macro-parentheses)
