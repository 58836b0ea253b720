// Sort, scan and reduce over whole arrays, as nodes of the graph. Any C++ compiler will do. See docs/libraries.md.
#pragma once

#include <sycl/detail/library.hpp>
#include <sycl/functional.hpp>

#define SYCL_EXT_TANDEM_ALGORITHMS 1

namespace sycl {
namespace detail {

enum class Combination : std::uint8_t { plus, multiplies, minimum, maximum, bit_and, bit_or, bit_xor };

template <template <typename> class Family, typename Operation, typename T>
inline constexpr bool is_functor = std::is_same_v<Operation, Family<T>> || std::is_same_v<Operation, Family<void>>;

template <typename T, typename Operation>
constexpr Combination combination_of() {
  static_assert(!is_complex_number<T>, "scan and reduce take real numbers and integers");
  if constexpr (is_functor<plus, Operation, T>) {
    return Combination::plus;
  } else if constexpr (is_functor<multiplies, Operation, T>) {
    return Combination::multiplies;
  } else if constexpr (is_functor<minimum, Operation, T>) {
    return Combination::minimum;
  } else if constexpr (is_functor<maximum, Operation, T>) {
    return Combination::maximum;
  } else {
    constexpr bool is_and = is_functor<bit_and, Operation, T>;
    constexpr bool is_or = is_functor<bit_or, Operation, T>;
    static_assert(std::is_integral_v<T> && (is_and || is_or || is_functor<bit_xor, Operation, T>),
                  "the operation is plus, multiplies, minimum or maximum, or for integers bit_and, bit_or or bit_xor");
    return is_and ? Combination::bit_and : is_or ? Combination::bit_or : Combination::bit_xor;
  }
}

template <typename T, typename Order>
constexpr bool is_descending() {
  static_assert(!is_complex_number<T>, "keys are real numbers or integers");
  static_assert(is_functor<std::less, Order, T> || is_functor<std::greater, Order, T>,
                "the order is std::less or std::greater");
  return is_functor<std::greater, Order, T>;
}

template <typename Value>
constexpr size_t carried_bytes() {
  static_assert(
      std::is_trivially_copyable_v<Value> && (sizeof(Value) == 4 || sizeof(Value) == 8) && alignof(Value) >= 4,
      "a value has 4 or 8 bytes, is aligned to at least 4, and is trivially copyable");
  return sizeof(Value);
}

event reduce(queue& owner, Element type, Combination how, Memory input, size_t count, Memory result, Events after);
/// Inclusive if `initial` is null.
event scan(queue& owner, Element type, Combination how, Memory input, size_t count, Memory output, const void* initial,
           Events after);
/// With no values, `value_bytes` is 0.
event sort(queue& owner, Element type, bool descending, Memory keys, size_t count, Memory values, size_t value_bytes,
           Events after);

}  // namespace detail

namespace ext::tandem {

template <typename T, typename Operation = plus<>>
event reduce(queue& owner, const T* input, size_t count, T* result, Operation /*operation*/ = {},
             detail::Events after = {}) {
  return detail::reduce(owner, detail::element_of<T>(), detail::combination_of<T, Operation>(), input, count, result,
                        after);
}
template <typename T, typename Operation = plus<>>
event reduce(queue& owner, buffer<T, 1>& input, buffer<T, 1>& result, Operation /*operation*/ = {}) {
  return detail::reduce(owner, detail::element_of<T>(), detail::combination_of<T, Operation>(), input, input.size(),
                        result, {});
}

// The output of a scan may be its input.

template <typename T, typename Operation = plus<>>
event inclusive_scan(queue& owner, const T* input, size_t count, T* output, Operation /*operation*/ = {},
                     detail::Events after = {}) {
  return detail::scan(owner, detail::element_of<T>(), detail::combination_of<T, Operation>(), input, count, output,
                      nullptr, after);
}
template <typename T, typename Operation = plus<>>
event inclusive_scan(queue& owner, buffer<T, 1>& input, buffer<T, 1>& output, Operation /*operation*/ = {}) {
  return detail::scan(owner, detail::element_of<T>(), detail::combination_of<T, Operation>(), input, input.size(),
                      output, nullptr, {});
}

template <typename T, typename Operation = plus<>>
event exclusive_scan(queue& owner, const T* input, size_t count, T* output, detail::Given<T> initial,
                     Operation /*operation*/ = {}, detail::Events after = {}) {
  return detail::scan(owner, detail::element_of<T>(), detail::combination_of<T, Operation>(), input, count, output,
                      &initial, after);
}
template <typename T, typename Operation = plus<>>
event exclusive_scan(queue& owner, buffer<T, 1>& input, buffer<T, 1>& output, detail::Given<T> initial,
                     Operation /*operation*/ = {}) {
  return detail::scan(owner, detail::element_of<T>(), detail::combination_of<T, Operation>(), input, input.size(),
                      output, &initial, {});
}

// Sorts are stable.

template <typename T, typename Order = std::less<>>
event sort(queue& owner, T* keys, size_t count, Order /*order*/ = {}, detail::Events after = {}) {
  return detail::sort(owner, detail::element_of<T>(), detail::is_descending<T, Order>(), keys, count, {}, 0, after);
}
template <typename T, typename Order = std::less<>>
event sort(queue& owner, buffer<T, 1>& keys, Order /*order*/ = {}) {
  return detail::sort(owner, detail::element_of<T>(), detail::is_descending<T, Order>(), keys, keys.size(), {}, 0, {});
}

template <typename T, typename Value, typename Order = std::less<>>
event sort_by_key(queue& owner, T* keys, size_t count, Value* values, Order /*order*/ = {}, detail::Events after = {}) {
  return detail::sort(owner, detail::element_of<T>(), detail::is_descending<T, Order>(), keys, count, values,
                      detail::carried_bytes<Value>(), after);
}
template <typename T, typename Value, typename Order = std::less<>>
event sort_by_key(queue& owner, buffer<T, 1>& keys, buffer<Value, 1>& values, Order /*order*/ = {}) {
  return detail::sort(owner, detail::element_of<T>(), detail::is_descending<T, Order>(), keys, keys.size(), values,
                      detail::carried_bytes<Value>(), {});
}

}  // namespace ext::tandem
}  // namespace sycl
