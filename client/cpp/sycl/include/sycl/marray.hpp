// marray, and the short names of marrays and vecs.
#pragma once

#include <sycl/detail/array_operators.hpp>

namespace sycl {

template <typename T, std::size_t Count>
class marray : detail::arrays::Operand<marray<T, Count>> {
 public:
  using value_type = T;
  using reference = T&;
  using const_reference = const T&;
  using iterator = T*;
  using const_iterator = const T*;

  constexpr marray() = default;
  constexpr explicit marray(const T& value) { *this = value; }
  template <typename... Parts, detail::Requires<(sizeof...(Parts) > 1)> = 0, detail::IfParts<T, Count, Parts...> = 0>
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

template <typename T, typename... Rest, detail::Requires<(std::is_same_v<T, Rest> && ...)> = 0>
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
TANDEM_ARRAY_ALIASES(half, half);
TANDEM_ARRAY_ALIASES(float, float);
TANDEM_ARRAY_ALIASES(double, double);
TANDEM_ALIASES(marray, mbool, bool);
#undef TANDEM_ARRAY_ALIASES
#undef TANDEM_ALIASES

}  // namespace sycl
