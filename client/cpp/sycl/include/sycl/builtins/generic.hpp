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
using IfNumbers = Requires<is_number<ElementType<Arguments...>>>;
template <typename... Arguments>
using IfIntegers = Requires<std::is_integral_v<ElementType<Arguments...>>>;
template <typename... Arguments>
using IfReals = Requires<is_real<ElementType<Arguments...>> && sizeof(ElementType<Arguments...>) <= sizeof(double)>;

/// Element `index` of an argument, as the type that a built-in on elements of type E computes in.
template <typename E, typename Argument>
Widened<E> widened(const Argument& argument, std::size_t index) {
  return static_cast<E>(static_cast<typename Shape<Argument>::Element>(element(argument, index)));
}

/// Rounds a result in that type back to E, and leaves any other as it is.
template <typename E, typename T>
auto narrowed(T result) {
  return static_cast<std::conditional_t<std::is_same_v<T, Widened<E>>, E, T>>(result);
}

/// Applies `function` to each element, with every argument converted to the common element type.
template <typename Function, typename... Arguments>
auto map(const Function& function, const Arguments&... arguments) {
  using E = ElementType<Arguments...>;
  return build<ResultShape<Arguments...>>(
      [&](std::size_t i) { return narrowed<E>(function(widened<E>(arguments, i)...)); });
}

}  // namespace sycl::detail

// Each defines the built-in `name` for arguments that meet `Constraint`, by an expression in the numbers x, y and z,
// whose type is T: float if the arguments are halves.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_UNARY(Constraint, name, ...)                     \
  template <typename X, detail::Constraint<X> = 0>              \
  auto name(const X& first) {                                   \
    using T = detail::Widened<detail::ElementType<X>>;          \
    return detail::map([](T x) { return __VA_ARGS__; }, first); \
  }
#define TANDEM_BINARY(Constraint, name, ...)                                 \
  template <typename X, typename Y, detail::Constraint<X, Y> = 0>            \
  auto name(const X& first, const Y& second) {                               \
    using T = detail::Widened<detail::ElementType<X, Y>>;                    \
    return detail::map([](T x, T y) { return __VA_ARGS__; }, first, second); \
  }
#define TANDEM_TERNARY(Constraint, name, ...)                                            \
  template <typename X, typename Y, typename Z, detail::Constraint<X, Y, Z> = 0>         \
  auto name(const X& first, const Y& second, const Z& third) {                           \
    using T = detail::Widened<detail::ElementType<X, Y, Z>>;                             \
    return detail::map([](T x, T y, T z) { return __VA_ARGS__; }, first, second, third); \
  }
// NOLINTEND(bugprone-macro-parentheses)
