// range, id and nd_range.
#pragma once

#include <cstddef>
#include <sycl/detail/elementwise.hpp>

namespace sycl {

using std::size_t;

template <int Dimensions = 1, bool WithOffset = true>
class item;
template <int Dimensions>
class id;

namespace detail {

template <typename Derived, int Dimensions>
class IndexArray : IndexOperators<Derived, Dimensions, std::is_same_v<Derived, id<1>>> {
  static_assert(Dimensions >= 1 && Dimensions <= 3, "SYCL has 1, 2 or 3 dimensions");

 public:
  static constexpr int dimensions = Dimensions;

  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): id and range inherit these.
  constexpr IndexArray() = default;
  template <int D = Dimensions, Requires<D == 1> = 0>
  constexpr IndexArray(size_t dim0) : values_{dim0} {}
  template <int D = Dimensions, Requires<D == 2> = 0>
  constexpr IndexArray(size_t dim0, size_t dim1) : values_{dim0, dim1} {}
  template <int D = Dimensions, Requires<D == 3> = 0>
  constexpr IndexArray(size_t dim0, size_t dim1, size_t dim2) : values_{dim0, dim1, dim2} {}
  // NOLINTEND(bugprone-crtp-constructor-accessibility)

  constexpr size_t get(int dimension) const { return values_[dimension]; }
  constexpr size_t& operator[](int dimension) { return values_[dimension]; }
  constexpr size_t operator[](int dimension) const { return values_[dimension]; }

  friend constexpr bool operator==(const Derived& a, const Derived& b) {
    bool equal = true;
    for_each_index<Dimensions>([&](size_t i) { equal &= a[i] == b[i]; });
    return equal;
  }
  friend constexpr bool operator!=(const Derived& a, const Derived& b) { return !(a == b); }

 private:
  size_t values_[Dimensions] = {};
};

}  // namespace detail

template <int Dimensions = 1>
class range : public detail::IndexArray<range<Dimensions>, Dimensions> {
 public:
  using detail::IndexArray<range, Dimensions>::IndexArray;

  constexpr size_t size() const {
    size_t product = 1;
    detail::for_each_index<Dimensions>([&](size_t i) { product *= this->get(i); });
    return product;
  }
};

range(size_t) -> range<1>;
range(size_t, size_t) -> range<2>;
range(size_t, size_t, size_t) -> range<3>;

template <int Dimensions = 1>
class id : public detail::IndexArray<id<Dimensions>, Dimensions> {
  template <typename Number>
  using IfNumber = detail::Requires<Dimensions == 1 && (std::is_arithmetic_v<Number> || std::is_enum_v<Number>)>;
  template <typename Number>
  using IfReal = detail::Requires<Dimensions == 1 && std::is_floating_point_v<Number>>;
  template <typename Number>
  using Common = std::conditional_t<std::is_floating_point_v<Number>, Number, size_t>;

 public:
  using detail::IndexArray<id, Dimensions>::IndexArray;
  constexpr id() = default;
  constexpr id(const range<Dimensions>& extent) {
    detail::for_each_index<Dimensions>([&](size_t i) { (*this)[i] = extent[i]; });
  }
  template <bool WithOffset>
  constexpr id(const item<Dimensions, WithOffset>& work_item) : id(work_item.get_id()) {}

  constexpr operator std::conditional_t<Dimensions == 1, size_t, detail::NoConversion>() const { return this->get(0); }
  constexpr explicit operator range<Dimensions>() const {
    return detail::generate<range<Dimensions>, Dimensions>([&](size_t i) { return this->get(i); });
  }

  // These settle what would be a tie between converting the number and converting the id.
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_SCALAR_OPERATOR(Constraint, op)                                  \
  template <typename Number, Constraint<Number> = 0>                            \
  friend constexpr auto operator op(const id& a, const Number& b) {             \
    return static_cast<Common<Number>>(a[0]) op static_cast<Common<Number>>(b); \
  }                                                                             \
  template <typename Number, Constraint<Number> = 0>                            \
  friend constexpr auto operator op(const Number& a, const id& b) {             \
    return static_cast<Common<Number>>(a) op static_cast<Common<Number>>(b[0]); \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  TANDEM_SCALAR_OPERATOR(IfNumber, ==)
  TANDEM_SCALAR_OPERATOR(IfNumber, !=)
  TANDEM_SCALAR_OPERATOR(IfReal, +)
  TANDEM_SCALAR_OPERATOR(IfReal, -)
  TANDEM_SCALAR_OPERATOR(IfReal, *)
  TANDEM_SCALAR_OPERATOR(IfReal, /)
  TANDEM_SCALAR_OPERATOR(IfReal, <)
  TANDEM_SCALAR_OPERATOR(IfReal, >)
  TANDEM_SCALAR_OPERATOR(IfReal, <=)
  TANDEM_SCALAR_OPERATOR(IfReal, >=)
#undef TANDEM_SCALAR_OPERATOR
};

id(size_t) -> id<1>;
id(size_t, size_t) -> id<2>;
id(size_t, size_t, size_t) -> id<3>;

template <int Dimensions = 1>
class nd_range {
 public:
  static constexpr int dimensions = Dimensions;

  constexpr nd_range(range<Dimensions> global_size, range<Dimensions> local_size, id<Dimensions> offset = {})
      : global_(global_size), local_(local_size), offset_(offset) {}

  constexpr range<Dimensions> get_global_range() const { return global_; }
  constexpr range<Dimensions> get_local_range() const { return local_; }
  constexpr range<Dimensions> get_group_range() const { return global_ / local_; }
  constexpr id<Dimensions> get_offset() const { return offset_; }

  friend constexpr bool operator==(const nd_range& a, const nd_range& b) {
    return a.global_ == b.global_ && a.local_ == b.local_ && a.offset_ == b.offset_;
  }
  friend constexpr bool operator!=(const nd_range& a, const nd_range& b) { return !(a == b); }

 private:
  range<Dimensions> global_;
  range<Dimensions> local_;
  id<Dimensions> offset_;
};

nd_range(size_t, size_t) -> nd_range<1>;

namespace detail {

template <int Dimensions>
constexpr size_t linearise(const id<Dimensions>& index, const range<Dimensions>& extent) {
  size_t linear = 0;
  for_each_index<Dimensions>([&](size_t i) { linear = linear * extent[i] + index[i]; });
  return linear;
}

template <int Dimensions>
constexpr id<Dimensions> delinearise(size_t linear, const range<Dimensions>& extent) {
  id<Dimensions> index;
  for_each_index<Dimensions - 1>([&](size_t i) {
    const int dimension = Dimensions - 1 - i;
    index[dimension] = linear % extent[dimension];
    linear /= extent[dimension];
  });
  index[0] = linear;
  return index;
}

/// A range or id as the library takes it: three values, the fastest-moving first.
struct Extent {
  size_t values[3] = {1, 1, 1};

  constexpr Extent() = default;
  template <typename Derived, int Dimensions>
  constexpr Extent(const IndexArray<Derived, Dimensions>& array, size_t unused = 1) : values{unused, unused, unused} {
    for_each_index<Dimensions>([&](size_t i) { values[i] = array[Dimensions - 1 - i]; });
  }
  constexpr size_t operator[](size_t dimension) const { return values[dimension]; }
  constexpr size_t size() const { return values[0] * values[1] * values[2]; }
};

}  // namespace detail
}  // namespace sycl
