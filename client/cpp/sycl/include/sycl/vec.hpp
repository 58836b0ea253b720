// vec and its swizzles. A vec is a plain array: kernels are vectorised across work-items, not within them.
#pragma once

#include <sycl/detail/conversion.hpp>
#include <sycl/marray.hpp>

namespace sycl {

struct elem {
  static constexpr int x = 0, y = 1, z = 2, w = 3;
  static constexpr int r = 0, g = 1, b = 2, a = 3;
  static constexpr int s0 = 0, s1 = 1, s2 = 2, s3 = 3, s4 = 4, s5 = 5, s6 = 6, s7 = 7;
  static constexpr int s8 = 8, s9 = 9, sA = 10, sB = 11, sC = 12, sD = 13, sE = 14, sF = 15;
};

namespace detail {

constexpr int stored_elements(int count) { return count == 3 ? 4 : count; }

/// What a vec and a swizzle share. `Self` gives `operator[]`, and `pick` to make a swizzle.
template <typename Self, typename T, int Count>
class VecInterface : arrays::Operand<Self> {  // NOLINT(bugprone-crtp-constructor-accessibility)
  static_assert(Count == 1 || Count == 2 || Count == 3 || Count == 4 || Count == 8 || Count == 16,
                "a vec has 1, 2, 3, 4, 8 or 16 elements");
  static constexpr int half_count = stored_elements(Count) / 2;

  constexpr Self& self() { return static_cast<Self&>(*this); }
  constexpr const Self& self() const { return static_cast<const Self&>(*this); }

  template <int First, int Step, typename Whole, int... Index>
  static constexpr auto every(Whole& whole, std::integer_sequence<int, Index...> /*indices*/) {
    return whole.template pick<(First + Step * Index)...>();
  }

 public:
  using element_type = T;
  using value_type = T;

  static constexpr std::size_t size() noexcept { return Count; }
  static constexpr std::size_t byte_size() noexcept { return sizeof(T) * stored_elements(Count); }
  static constexpr std::size_t get_count() { return size(); }
  static constexpr std::size_t get_size() { return byte_size(); }

  constexpr operator std::conditional_t<Count == 1, T, NoConversion>() const { return self()[0]; }
  template <typename Number, Requires<Count == 1 && is_number<Number> && !std::is_same_v<Number, T>> = 0>
  constexpr explicit operator Number() const {
    return static_cast<Number>(self()[0]);
  }

  template <typename To, rounding_mode Mode = rounding_mode::automatic>
  vec<To, Count> convert() const {
    return generate<vec<To, Count>, Count>([&](std::size_t i) { return convert_element<To, Mode>(self()[i]); });
  }
  template <typename Other>
  Other as() const {
    return sycl::bit_cast<Other>(vec<T, Count>(self()));
  }

  /// The offset counts whole vecs. The pointer is a multi_ptr or an ordinary one.
  template <typename Pointer>
  void store(std::size_t offset, const Pointer& destination) const {
    for_each_index<Count>([&](std::size_t i) { (&*destination)[offset * Count + i] = self()[i]; });
  }

  template <int... Index>
  constexpr auto swizzle() & {
    static_assert(((Index >= 0 && Index < Count) && ...), "the vec is too short");
    return self().template pick<Index...>();
  }
  template <int... Index>
  constexpr auto swizzle() const& {
    static_assert(((Index >= 0 && Index < Count) && ...), "the vec is too short");
    return self().template pick<Index...>();
  }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_ELEMENT(name, index)                       \
  constexpr auto& name() {                                \
    static_assert(index < Count, "the vec is too short"); \
    return self()[index];                                 \
  }                                                       \
  constexpr auto& name() const {                          \
    static_assert(index < Count, "the vec is too short"); \
    return self()[index];                                 \
  }
#define TANDEM_SWIZZLE(name, ...)                 \
  constexpr auto name() & { return __VA_ARGS__; } \
  constexpr auto name() const& { return __VA_ARGS__; }
  // NOLINTEND(bugprone-macro-parentheses)

  // clang-format off
  TANDEM_ELEMENT(x, 0) TANDEM_ELEMENT(y, 1) TANDEM_ELEMENT(z, 2) TANDEM_ELEMENT(w, 3)
  TANDEM_ELEMENT(r, 0) TANDEM_ELEMENT(g, 1) TANDEM_ELEMENT(b, 2) TANDEM_ELEMENT(a, 3)
  TANDEM_ELEMENT(s0, 0) TANDEM_ELEMENT(s1, 1) TANDEM_ELEMENT(s2, 2) TANDEM_ELEMENT(s3, 3)
  TANDEM_ELEMENT(s4, 4) TANDEM_ELEMENT(s5, 5) TANDEM_ELEMENT(s6, 6) TANDEM_ELEMENT(s7, 7)
  TANDEM_ELEMENT(s8, 8) TANDEM_ELEMENT(s9, 9) TANDEM_ELEMENT(sA, 10) TANDEM_ELEMENT(sB, 11)
  TANDEM_ELEMENT(sC, 12) TANDEM_ELEMENT(sD, 13) TANDEM_ELEMENT(sE, 14) TANDEM_ELEMENT(sF, 15)

  TANDEM_SWIZZLE(lo, every<0, 1>(self(), std::make_integer_sequence<int, half_count>{}))
  TANDEM_SWIZZLE(hi, every<half_count, 1>(self(), std::make_integer_sequence<int, half_count>{}))
  TANDEM_SWIZZLE(even, every<0, 2>(self(), std::make_integer_sequence<int, half_count>{}))
  TANDEM_SWIZZLE(odd, every<1, 2>(self(), std::make_integer_sequence<int, half_count>{}))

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
  // clang-format on
};

template <typename T, int Count, typename Pointer>
vec<T, Count> load_vec(std::size_t offset, const Pointer& source) {
  return generate<vec<T, Count>, Count>([&](std::size_t i) { return (&*source)[offset * Count + i]; });
}

/// A view of some elements of a vec. Like a reference, it writes to them even if it is const itself.
template <typename T, int... Index>
class Swizzle : public VecInterface<Swizzle<T, Index...>, T, sizeof...(Index)> {
  static constexpr int count = sizeof...(Index);
  using Value = vec<T, count>;

  /// The positions are packed in a number, as a table would keep the vec in memory for longer. The padding of three
  /// elements is at 0.
  static constexpr int position(int index) {
    constexpr std::uint64_t packed = [] {
      std::uint64_t all = 0;
      int shift = -4;
      ((all |= std::uint64_t{Index} << (shift += 4)), ...);
      return all;
    }();
    return static_cast<int>((packed >> (4 * index)) & 15);
  }

 public:
  constexpr Swizzle(Internal /*tag*/, T* source) : source_(source) {}
  Swizzle(const Swizzle&) = default;

  constexpr T& operator[](int index) const { return source_[position(index)]; }

  // NOLINTBEGIN(misc-unconventional-assign-operator,bugprone-unhandled-self-assignment)
  constexpr const Swizzle& operator=(const Swizzle& other) const { return assign(other); }
  constexpr const Swizzle& operator=(const Value& value) const { return assign(value); }
  template <typename Other, Requires<std::is_assignable_v<Value&, const Other&>> = 0>
  constexpr const Swizzle& operator=(const Other& other) const {
    return assign(Value() = other);
  }
  // NOLINTEND(misc-unconventional-assign-operator,bugprone-unhandled-self-assignment)

  template <typename Pointer>
  void load(std::size_t offset, const Pointer& source) const {
    assign(load_vec<T, count>(offset, source));
  }

 private:
  friend VecInterface<Swizzle, T, count>;

  template <int... Inner>
  constexpr Swizzle<T, position(Inner)...> pick() const {
    return {Internal{}, source_};
  }

  /// Takes a copy, since the value may be the vec that is written to.
  constexpr const Swizzle& assign(Value value) const {
    static_assert(__builtin_popcount(((1U << Index) | ...)) == count, "a swizzle that repeats an element is read-only");
    for_each_index<count>([&](std::size_t i) { (*this)[i] = value[i]; });
    return *this;
  }

  T* source_;
};

}  // namespace detail

template <typename T, int Count>
class alignas(sizeof(T) * detail::stored_elements(Count) < 64 ? sizeof(T) * detail::stored_elements(Count) : 64) vec
    : public detail::VecInterface<vec<T, Count>, T, Count> {
 public:
  constexpr vec() = default;
  template <int Several = Count, detail::Requires<(Several > 1)> = 0>
  constexpr explicit vec(const T& value) {
    *this = value;
  }
  template <typename... Parts, detail::IfParts<T, Count, Parts...> = 0>
  constexpr vec(const Parts&... parts) {
    detail::concatenate(elements_, parts...);
  }

  template <typename Number, detail::Requires<std::is_convertible_v<const Number&, T>> = 0>
  constexpr vec& operator=(const Number& number) {
    const auto value = static_cast<T>(detail::element(number, 0));
    detail::for_each_index<Count>([&](std::size_t i) { elements_[i] = value; });
    return *this;
  }

  constexpr T& operator[](int index) { return elements_[index]; }
  constexpr const T& operator[](int index) const { return elements_[index]; }

  template <typename Pointer>
  void load(std::size_t offset, const Pointer& source) {
    *this = detail::load_vec<T, Count>(offset, source);
  }

 private:
  friend detail::VecInterface<vec, T, Count>;

  template <int... Index>
  constexpr detail::Swizzle<T, Index...> pick() {
    return {detail::Internal{}, elements_};
  }
  /// A constant or temporary vec gives a copy, which cannot dangle.
  template <int... Index>
  constexpr vec<T, sizeof...(Index)> pick() const {
    return {elements_[Index]...};
  }

  T elements_[detail::stored_elements(Count)] = {};
};

template <typename T, typename... Rest, detail::Requires<!detail::is_array<T>> = 0>
vec(T, Rest...) -> vec<T, 1 + sizeof...(Rest)>;
template <typename T, int... Index>
vec(detail::Swizzle<T, Index...>) -> vec<T, sizeof...(Index)>;

}  // namespace sycl
