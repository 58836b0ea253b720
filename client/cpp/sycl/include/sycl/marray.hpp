// marray, and what it shares with vec.
#pragma once

#include <cstddef>
#include <cstdint>
#include <sycl/detail/elementwise.hpp>

namespace sycl {

template <typename T, int Count>
class vec;
template <typename T, std::size_t Count>
class marray;

namespace detail {

/// A number seen as an array of one. `With<U>` is the same shape with elements of type U.
template <typename T>
struct ScalarShape {
  using Element = T;
  template <typename U>
  using With = U;
  static constexpr std::size_t count = 1;
  static constexpr bool is_array = false;
  static constexpr bool is_vec = false;
};

template <typename T, int Count>
struct VecShape {
  using Element = T;
  template <typename U>
  using With = vec<U, Count>;
  static constexpr std::size_t count = Count;
  static constexpr bool is_array = true;
  static constexpr bool is_vec = true;
};

template <typename T, std::size_t Count>
struct MarrayShape {
  using Element = T;
  template <typename U>
  using With = marray<U, Count>;
  static constexpr std::size_t count = Count;
  static constexpr bool is_array = true;
  static constexpr bool is_vec = false;
};

// Overloads, not specialisations, so that a swizzle has the shape of its vec, and an id<1> that of its number.
template <typename T, int Count>
VecShape<T, Count> shape_of(const vec<T, Count>*);
template <typename T, std::size_t Count>
MarrayShape<T, Count> shape_of(const marray<T, Count>*);
template <typename T, Requires<std::is_arithmetic_v<T>> = 0>
ScalarShape<T> shape_of(const T*);
template <typename T, Requires<T::dimensions == 1 && std::is_convertible_v<T, std::size_t>> = 0>
ScalarShape<std::size_t> shape_of(const T*);

template <typename T>
using Shape = decltype(shape_of(static_cast<const T*>(nullptr)));

template <typename T, typename = void>
inline constexpr bool is_array = false;
template <typename T>
inline constexpr bool is_array<T, std::void_t<Shape<T>>> = Shape<T>::is_array;

/// How many elements of type T a constructor's argument gives.
template <typename T, typename Part>
constexpr std::size_t elements_in() {
  if constexpr (is_array<Part>) {
    return std::is_same_v<typename Shape<Part>::Element, T> ? Shape<Part>::count : 0;
  } else {
    return std::is_convertible_v<Part, T> ? 1 : 0;
  }
}

template <typename T, std::size_t Count, typename... Parts>
using IfParts = Requires<(sizeof...(Parts) > 1) && (elements_in<T, Parts>() + ... + 0) == Count &&
                         ((elements_in<T, Parts>() > 0) && ...)>;

/// Element `index` of an array, or a number whatever the index.
template <typename T>
constexpr auto element(const T& value, [[maybe_unused]] std::size_t index) {
  if constexpr (is_array<T>) {
    return value[index];
  } else {
    return value;
  }
}

template <typename T, typename... Parts>
constexpr void concatenate(T* out, const Parts&... parts) {
  const auto append = [&](const auto& part) {
    for_each_index<elements_in<T, std::decay_t<decltype(part)>>()>(
        [&](std::size_t i) { *out++ = static_cast<T>(element(part, i)); });
  };
  (append(parts), ...);
}

}  // namespace detail

template <typename T, std::size_t Count>
class marray : detail::VectorOperators<marray<T, Count>, T, Count, marray<bool, Count>, 1> {
 public:
  using value_type = T;
  using reference = T&;
  using const_reference = const T&;
  using iterator = T*;
  using const_iterator = const T*;

  constexpr marray() = default;
  constexpr explicit marray(const T& value) { *this = value; }
  template <typename... Parts, detail::IfParts<T, Count, Parts...> = 0>
  constexpr marray(const Parts&... parts) {
    detail::concatenate(elements_, parts...);
  }

  constexpr marray& operator=(const T& value) {
    detail::for_each_index<Count>([&](std::size_t i) { elements_[i] = value; });
    return *this;
  }
  constexpr operator std::conditional_t<Count == 1, T, detail::NoConversion>() const { return elements_[0]; }

  static constexpr std::size_t size() noexcept { return Count; }
  constexpr T& operator[](std::size_t index) { return elements_[index]; }
  constexpr const T& operator[](std::size_t index) const { return elements_[index]; }
  constexpr T* begin() { return elements_; }
  constexpr const T* begin() const { return elements_; }
  constexpr T* end() { return elements_ + Count; }
  constexpr const T* end() const { return elements_ + Count; }

 private:
  T elements_[Count] = {};
};

template <typename T, typename... Rest>
marray(T, Rest...) -> marray<T, 1 + sizeof...(Rest)>;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_ALIASES(Template, name, T) \
  using name##2 = Template<T, 2>;         \
  using name##3 = Template<T, 3>;         \
  using name##4 = Template<T, 4>;         \
  using name##8 = Template<T, 8>;         \
  using name##16 = Template<T, 16>
// NOLINTEND(bugprone-macro-parentheses)
#define TANDEM_ARRAY_ALIASES(name, T) \
  TANDEM_ALIASES(vec, name, T);       \
  TANDEM_ALIASES(marray, m##name, T)
TANDEM_ARRAY_ALIASES(char, std::int8_t);
TANDEM_ARRAY_ALIASES(uchar, std::uint8_t);
TANDEM_ARRAY_ALIASES(short, std::int16_t);
TANDEM_ARRAY_ALIASES(ushort, std::uint16_t);
TANDEM_ARRAY_ALIASES(int, std::int32_t);
TANDEM_ARRAY_ALIASES(uint, std::uint32_t);
TANDEM_ARRAY_ALIASES(long, std::int64_t);
TANDEM_ARRAY_ALIASES(ulong, std::uint64_t);
TANDEM_ARRAY_ALIASES(float, float);
TANDEM_ARRAY_ALIASES(double, double);
TANDEM_ALIASES(marray, mbool, bool);
#undef TANDEM_ARRAY_ALIASES
#undef TANDEM_ALIASES

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;

}  // namespace sycl
