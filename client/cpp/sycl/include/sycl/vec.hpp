// vec and its swizzles. A vec is a plain array: kernels are vectorised across work-items, not within them.
#pragma once

#include <sycl/atomic.hpp>
#include <sycl/marray.hpp>
#include <sycl/multi_ptr.hpp>

namespace sycl {

enum class rounding_mode { automatic, rte, rtz, rtp, rtn };

struct elem {
  static constexpr int x = 0, y = 1, z = 2, w = 3;
  static constexpr int r = 0, g = 1, b = 2, a = 3;
  static constexpr int s0 = 0, s1 = 1, s2 = 2, s3 = 3, s4 = 4, s5 = 5, s6 = 6, s7 = 7;
  static constexpr int s8 = 8, s9 = 9, sA = 10, sB = 11, sC = 12, sD = 13, sE = 14, sF = 15;
};

namespace detail {

/// The signed integer of T's size, in which comparisons of vecs answer.
template <typename T>
using MaskElement = std::conditional_t<
    sizeof(T) == 1, std::int8_t,
    std::conditional_t<sizeof(T) == 2, std::int16_t, std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>>;

constexpr int stored_elements(int count) { return count == 3 ? 4 : count; }

template <typename To, rounding_mode Mode, typename From>
To convert_element(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr bool single = std::is_same_v<From, float>;
    if constexpr (Mode == rounding_mode::rte) {
      value = single ? __builtin_rintf(value) : __builtin_rint(value);
    } else if constexpr (Mode == rounding_mode::rtp) {
      value = single ? __builtin_ceilf(value) : __builtin_ceil(value);
    } else if constexpr (Mode == rounding_mode::rtn) {
      value = single ? __builtin_floorf(value) : __builtin_floor(value);
    }
  } else if constexpr (std::is_floating_point_v<To>) {
    static_assert(Mode == rounding_mode::automatic || Mode == rounding_mode::rte || sizeof(From) < sizeof(To) ||
                      std::is_same_v<From, To>,
                  "conversions to floating point support only rounding to the nearest");
  }
  return static_cast<To>(value);
}

/// A copy of some elements of a vec, which is therefore all that a vec is, and which assigns to the originals.
/// It is handed out as a const temporary, so that nothing can change the copy alone by mistake.
template <typename T, int... Index>
class Swizzle : public vec<T, sizeof...(Index)> {
  using Value = vec<T, sizeof...(Index)>;

 public:
  explicit Swizzle(T* source) : Value(source[Index]...), source_(source) {}
  Swizzle(const Swizzle&) = default;

  // NOLINTBEGIN(misc-unconventional-assign-operator,bugprone-macro-parentheses,bugprone-unhandled-self-assignment)
  Value operator=(const Value& value) const&& {
    std::size_t next = 0;
    ((source_[Index] = value[next++]), ...);
    return value;
  }
  Value operator=(const T& value) const&& { return std::move(*this) = Value(value); }
  Value operator=(const Swizzle& other) const&& { return std::move(*this) = static_cast<const Value&>(other); }

#define TANDEM_ASSIGNMENT(op, assign)                                      \
  template <typename Operand>                                              \
  Value operator assign(const Operand& operand) const&& {                  \
    return std::move(*this) = static_cast<const Value&>(*this) op operand; \
  }
  // NOLINTEND(misc-unconventional-assign-operator,bugprone-macro-parentheses,bugprone-unhandled-self-assignment)
  TANDEM_ASSIGNMENT(+, +=)
  TANDEM_ASSIGNMENT(-, -=)
  TANDEM_ASSIGNMENT(*, *=)
  TANDEM_ASSIGNMENT(/, /=)
  TANDEM_ASSIGNMENT(%, %=)
  TANDEM_ASSIGNMENT(&, &=)
  TANDEM_ASSIGNMENT(|, |=)
  TANDEM_ASSIGNMENT(^, ^=)
  TANDEM_ASSIGNMENT(<<, <<=)
  TANDEM_ASSIGNMENT(>>, >>=)
#undef TANDEM_ASSIGNMENT

 private:
  T* source_;
};

}  // namespace detail

template <typename T, int Count>
class alignas(sizeof(T) * detail::stored_elements(Count) < 64 ? sizeof(T) * detail::stored_elements(Count) : 64) vec
    : detail::VectorOperators<vec<T, Count>, T, Count, vec<detail::MaskElement<T>, Count>, -1> {
  static_assert(Count == 1 || Count == 2 || Count == 3 || Count == 4 || Count == 8 || Count == 16,
                "a vec has 1, 2, 3, 4, 8 or 16 elements");
  static constexpr int stored = detail::stored_elements(Count);
  using Half = std::make_integer_sequence<int, stored / 2>;

  template <int First, int Step, typename Self, int... Index>
  static decltype(auto) every(Self& self, std::integer_sequence<int, Index...> /*indices*/) {
    return pick<(First + Step * Index)...>(self);
  }
  template <int... Index>
  static const detail::Swizzle<T, Index...> pick(vec& self) {
    return detail::Swizzle<T, Index...>(self.elements_);
  }
  template <int... Index>
  static const vec<T, sizeof...(Index)> pick(const vec& self) {
    return vec<T, sizeof...(Index)>(self.elements_[Index]...);
  }

 public:
  using element_type = T;
  using value_type = T;

  constexpr vec() = default;
  constexpr explicit vec(const T& value) { *this = value; }
  template <typename... Parts, detail::IfParts<T, Count, Parts...> = 0>
  constexpr vec(const Parts&... parts) {
    detail::concatenate(elements_, parts...);
  }

  constexpr vec& operator=(const T& value) {
    detail::for_each_index<Count>([&](std::size_t i) { elements_[i] = value; });
    return *this;
  }
  constexpr operator std::conditional_t<Count == 1, T, detail::NoConversion>() const { return elements_[0]; }

  static constexpr std::size_t size() noexcept { return Count; }
  static constexpr std::size_t byte_size() noexcept { return sizeof(T) * stored; }
  static constexpr std::size_t get_count() { return size(); }
  static constexpr std::size_t get_size() { return byte_size(); }
  constexpr T& operator[](int index) { return elements_[index]; }
  constexpr const T& operator[](int index) const { return elements_[index]; }

  template <typename To, rounding_mode Mode = rounding_mode::automatic>
  vec<To, Count> convert() const {
    return detail::generate<vec<To, Count>, Count>(
        [&](std::size_t i) { return detail::convert_element<To, Mode>(elements_[i]); });
  }
  template <typename Other>
  Other as() const {
    return bit_cast<Other>(*this);
  }

  /// The offset counts whole vecs. The pointer is a multi_ptr or an ordinary one.
  void load(std::size_t offset, const T* source) {
    detail::for_each_index<Count>([&](std::size_t i) { elements_[i] = source[offset * Count + i]; });
  }
  void store(std::size_t offset, T* destination) const {
    detail::for_each_index<Count>([&](std::size_t i) { destination[offset * Count + i] = elements_[i]; });
  }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_ELEMENT(name, index)                       \
  constexpr T& name() {                                   \
    static_assert(index < Count, "the vec is too short"); \
    return elements_[index];                              \
  }                                                       \
  constexpr const T& name() const { return const_cast<vec&>(*this).name(); }
#define TANDEM_SWIZZLE(name, ...)               \
  decltype(auto) name() { return __VA_ARGS__; } \
  decltype(auto) name() const { return __VA_ARGS__; }
  // NOLINTEND(bugprone-macro-parentheses)

  // clang-format off
  TANDEM_ELEMENT(x, 0) TANDEM_ELEMENT(y, 1) TANDEM_ELEMENT(z, 2) TANDEM_ELEMENT(w, 3)
  TANDEM_ELEMENT(r, 0) TANDEM_ELEMENT(g, 1) TANDEM_ELEMENT(b, 2) TANDEM_ELEMENT(a, 3)
  TANDEM_ELEMENT(s0, 0) TANDEM_ELEMENT(s1, 1) TANDEM_ELEMENT(s2, 2) TANDEM_ELEMENT(s3, 3)
  TANDEM_ELEMENT(s4, 4) TANDEM_ELEMENT(s5, 5) TANDEM_ELEMENT(s6, 6) TANDEM_ELEMENT(s7, 7)
  TANDEM_ELEMENT(s8, 8) TANDEM_ELEMENT(s9, 9) TANDEM_ELEMENT(sA, 10) TANDEM_ELEMENT(sB, 11)
  TANDEM_ELEMENT(sC, 12) TANDEM_ELEMENT(sD, 13) TANDEM_ELEMENT(sE, 14) TANDEM_ELEMENT(sF, 15)

  TANDEM_SWIZZLE(lo, every<0, 1>(*this, Half{}))
  TANDEM_SWIZZLE(hi, every<stored / 2, 1>(*this, Half{}))
  TANDEM_SWIZZLE(even, every<0, 2>(*this, Half{}))
  TANDEM_SWIZZLE(odd, every<1, 2>(*this, Half{}))

#ifdef SYCL_SIMPLE_SWIZZLES
  // Every word of two to four letters from one alphabet. A macro cannot call itself, so each length has its own.
#define TANDEM_WORD(word, ...) TANDEM_SWIZZLE(word, swizzle<__VA_ARGS__>())
#define TANDEM_FOURTH(a, b, c, d, word, ...) TANDEM_WORD(word, __VA_ARGS__) \
  TANDEM_WORD(word##a, __VA_ARGS__, 0) TANDEM_WORD(word##b, __VA_ARGS__, 1) \
  TANDEM_WORD(word##c, __VA_ARGS__, 2) TANDEM_WORD(word##d, __VA_ARGS__, 3)
#define TANDEM_THIRD(a, b, c, d, word, ...) TANDEM_WORD(word, __VA_ARGS__) \
  TANDEM_FOURTH(a, b, c, d, word##a, __VA_ARGS__, 0) TANDEM_FOURTH(a, b, c, d, word##b, __VA_ARGS__, 1) \
  TANDEM_FOURTH(a, b, c, d, word##c, __VA_ARGS__, 2) TANDEM_FOURTH(a, b, c, d, word##d, __VA_ARGS__, 3)
#define TANDEM_SECOND(a, b, c, d, word, index) \
  TANDEM_THIRD(a, b, c, d, word##a, index, 0) TANDEM_THIRD(a, b, c, d, word##b, index, 1) \
  TANDEM_THIRD(a, b, c, d, word##c, index, 2) TANDEM_THIRD(a, b, c, d, word##d, index, 3)
#define TANDEM_WORDS(a, b, c, d) TANDEM_SECOND(a, b, c, d, a, 0) TANDEM_SECOND(a, b, c, d, b, 1) \
  TANDEM_SECOND(a, b, c, d, c, 2) TANDEM_SECOND(a, b, c, d, d, 3)
  TANDEM_WORDS(x, y, z, w)
  TANDEM_WORDS(r, g, b, a)
#undef TANDEM_WORDS
#undef TANDEM_SECOND
#undef TANDEM_THIRD
#undef TANDEM_FOURTH
#undef TANDEM_WORD
#endif
#undef TANDEM_SWIZZLE
#undef TANDEM_ELEMENT

  template <int... Index>
  decltype(auto) swizzle() {
    static_assert(((Index >= 0 && Index < Count) && ...), "the vec is too short");
    return pick<Index...>(*this);
  }
  // clang-format on
  template <int... Index>
  decltype(auto) swizzle() const {
    static_assert(((Index >= 0 && Index < Count) && ...), "the vec is too short");
    return pick<Index...>(*this);
  }

 private:
  T elements_[stored] = {};
};

template <typename T, typename... Rest, detail::Requires<std::is_arithmetic_v<T>> = 0>
vec(T, Rest...) -> vec<T, 1 + sizeof...(Rest)>;

}  // namespace sycl
