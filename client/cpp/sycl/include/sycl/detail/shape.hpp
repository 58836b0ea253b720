// Lets one template take numbers, vecs, swizzles and marrays alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <sycl/half.hpp>

namespace sycl {

template <typename T, int Count>
class vec;
template <typename T, std::size_t Count>
class marray;

namespace detail {

template <typename T, int... Index>
class Swizzle;

/// The signed integer of T's size, in which comparisons of vecs answer.
template <typename T>
using MaskElement = std::conditional_t<
    sizeof(T) == 1, std::int8_t,
    std::conditional_t<sizeof(T) == 2, std::int16_t, std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>>;

/// A number seen as an array of one. `With<U>` is the same shape with elements of type U, and `truth` gives an element
/// of a comparison's result.
template <typename T>
struct ScalarShape {
  using Element = T;
  template <typename U>
  using With = U;
  static constexpr std::size_t count = 1;
  static constexpr bool is_array = false;
  static constexpr bool is_vec = false;
  static constexpr bool truth(bool holds) { return holds; }
};

template <typename T, int Count>
struct VecShape {
  using Element = T;
  template <typename U>
  using With = vec<U, Count>;
  static constexpr std::size_t count = Count;
  static constexpr bool is_array = true;
  static constexpr bool is_vec = true;
  static constexpr MaskElement<T> truth(bool holds) { return holds ? -1 : 0; }
};

template <typename T, std::size_t Count>
struct MarrayShape {
  using Element = T;
  template <typename U>
  using With = marray<U, Count>;
  static constexpr std::size_t count = Count;
  static constexpr bool is_array = true;
  static constexpr bool is_vec = false;
  static constexpr bool truth(bool holds) { return holds; }
};

// Overloads, not specialisations, so that a class has the shape of the array that it derives from.
template <typename T, int Count>
VecShape<T, Count> array_shape(const vec<T, Count>*);
template <typename T, int... Index>
VecShape<T, sizeof...(Index)> array_shape(const Swizzle<T, Index...>*);
template <typename T, std::size_t Count>
MarrayShape<T, Count> array_shape(const marray<T, Count>*);

template <typename T, typename = void>
inline constexpr bool is_array = false;
template <typename T>
inline constexpr bool is_array<T, std::void_t<decltype(detail::array_shape(std::declval<const T*>()))>> = true;

// Any other class, such as id<1> or atomic_ref, has the shape of the number that it converts to.
char as_number(char);
signed char as_number(signed char);
unsigned char as_number(unsigned char);
short as_number(short);
unsigned short as_number(unsigned short);
int as_number(int);
unsigned as_number(unsigned);
long as_number(long);
unsigned long as_number(unsigned long);
long long as_number(long long);
unsigned long long as_number(unsigned long long);
half as_number(half);
float as_number(ext::oneapi::bfloat16);
float as_number(float);
double as_number(double);

template <typename T, typename = void>
struct ConvertedShape {};
template <typename T>
struct ConvertedShape<T, std::void_t<decltype(detail::as_number(std::declval<const T&>()))>> {
  using type = ScalarShape<decltype(detail::as_number(std::declval<const T&>()))>;
};

template <typename T, bool = is_number<T>, bool = is_array<T>>
struct ShapeOf : ConvertedShape<T> {};
template <typename T>
struct ShapeOf<T, true, false> {
  using type = ScalarShape<T>;
};
template <typename T>
struct ShapeOf<T, false, true> {
  using type = decltype(detail::array_shape(std::declval<const T*>()));
};

template <typename T>
using Shape = typename ShapeOf<std::remove_cv_t<T>>::type;

/// The number, vec or marray that holds a shape's elements.
template <typename AnyShape>
using Plain = typename AnyShape::template With<typename AnyShape::Element>;

/// Element `index` of an array, or anything else whatever the index.
template <typename T>
constexpr const auto& element(const T& value, [[maybe_unused]] std::size_t index) {
  if constexpr (is_array<T>) {
    return value[Shape<T>::count == 1 ? 0 : index];
  } else {
    return value;
  }
}

/// Gives `function(i)` for each element of the shape.
template <typename ResultShape, typename Function>
constexpr auto build(const Function& function) {
  if constexpr (ResultShape::is_array) {
    return generate<typename ResultShape::template With<decltype(function(0))>, ResultShape::count>(function);
  } else {
    return function(0);
  }
}

/// How many elements of type T a constructor's argument gives.
template <typename T, typename Part>
constexpr std::size_t elements_in() {
  if constexpr (is_array<Part>) {
    if (std::is_same_v<typename Shape<Part>::Element, T>) {
      return Shape<Part>::count;
    }
  }
  return std::is_convertible_v<const Part&, T> ? 1 : 0;
}

template <typename T, std::size_t Count, typename... Parts>
using IfParts = Requires<(elements_in<T, Parts>() + ... + 0) == Count && ((elements_in<T, Parts>() > 0) && ...)>;

template <typename T, typename... Parts>
constexpr void concatenate(T* out, const Parts&... parts) {
  const auto append = [&](const auto& part) {
    for_each_index<elements_in<T, std::decay_t<decltype(part)>>()>(
        [&](std::size_t i) { *out++ = static_cast<T>(element(part, i)); });
  };
  (append(parts), ...);
}

}  // namespace detail
}  // namespace sycl
