// What all accessors share: subscripts, sizes and iterators over a box within a dense array.
#pragma once

#include <iterator>
#include <limits>
#include <sycl/range.hpp>

namespace sycl::detail {

/// An accessor of no dimensions is a box of one element.
template <int Dimensions>
inline constexpr int box_dimensions = Dimensions == 0 ? 1 : Dimensions;

/// How a subscript gives an element, unless the accessor's mode is atomic.
template <typename T>
struct ByReference {
  static T& at(T* address) { return *address; }
};

/// `accessor[i]` when more subscripts are to come.
template <typename T, int Dimensions, int Given, typename Element>
struct Subscript {
  T* first;
  range<Dimensions> whole;
  size_t linear;

  decltype(auto) operator[](size_t index) const {
    const size_t next = linear * whole[Given] + index;
    if constexpr (Given + 1 == Dimensions) {
      return Element::at(first + next);
    } else {
      return Subscript<T, Dimensions, Given + 1, Element>{first, whole, next};
    }
  }
};

/// Walks a box of several dimensions in row-major order.
template <typename T, int Dimensions>
class BoxIterator {
 public:
  using value_type = std::remove_const_t<T>;
  using reference = T&;
  using pointer = T*;
  using difference_type = std::ptrdiff_t;
  using iterator_category = std::random_access_iterator_tag;

  BoxIterator() = default;
  BoxIterator(T* first, range<Dimensions> whole, range<Dimensions> box, difference_type position)
      : first_(first), whole_(whole), box_(box), position_(position) {}
  template <typename U, Requires<std::is_same_v<U, const T> && !std::is_const_v<T>> = 0>
  operator BoxIterator<U, Dimensions>() const {
    return {first_, whole_, box_, position_};
  }

  T& operator*() const { return first_[box_ == whole_ ? position_ : linearise(delinearise(position_, box_), whole_)]; }
  T* operator->() const { return &**this; }
  T& operator[](difference_type count) const { return *(*this + count); }
  BoxIterator& operator+=(difference_type count) {
    position_ += count;
    return *this;
  }
  BoxIterator& operator-=(difference_type count) { return *this += -count; }
  BoxIterator& operator++() { return *this += 1; }
  BoxIterator& operator--() { return *this -= 1; }
  BoxIterator operator++(int) { return ++*this - 1; }
  BoxIterator operator--(int) { return --*this + 1; }

  friend BoxIterator operator+(BoxIterator a, difference_type count) { return a += count; }
  friend BoxIterator operator+(difference_type count, BoxIterator a) { return a += count; }
  friend BoxIterator operator-(BoxIterator a, difference_type count) { return a -= count; }
  friend difference_type operator-(const BoxIterator& a, const BoxIterator& b) { return a.position_ - b.position_; }
  friend bool operator==(const BoxIterator& a, const BoxIterator& b) { return a.position_ == b.position_; }
  friend bool operator!=(const BoxIterator& a, const BoxIterator& b) { return a.position_ != b.position_; }
  friend bool operator<(const BoxIterator& a, const BoxIterator& b) { return a.position_ < b.position_; }
  friend bool operator>(const BoxIterator& a, const BoxIterator& b) { return a.position_ > b.position_; }
  friend bool operator<=(const BoxIterator& a, const BoxIterator& b) { return a.position_ <= b.position_; }
  friend bool operator>=(const BoxIterator& a, const BoxIterator& b) { return a.position_ >= b.position_; }

 private:
  T* first_ = nullptr;
  range<Dimensions> whole_;
  range<Dimensions> box_;
  difference_type position_ = 0;
};

/// `Place` says where the elements are: `first()` is the box's first, `box()` its range and `whole()` the array's.
template <typename T, int Dimensions, typename Place, typename Element = ByReference<T>>
class ArrayView {
  using Reference = decltype(Element::at(nullptr));
  template <typename U>
  using Iterator = std::conditional_t<(Dimensions > 1), BoxIterator<U, box_dimensions<Dimensions>>, U*>;

 public:
  using value_type = T;
  using reference = T&;
  using const_reference = const T&;
  using iterator = Iterator<T>;
  using const_iterator = Iterator<const T>;
  using reverse_iterator = std::reverse_iterator<iterator>;
  using const_reverse_iterator = std::reverse_iterator<const_iterator>;
  using difference_type = std::ptrdiff_t;
  using size_type = size_t;

  range<box_dimensions<Dimensions>> get_range() const { return place_.box(); }
  size_t size() const noexcept { return place_.box().size(); }
  size_t byte_size() const noexcept { return size() * sizeof(T); }
  size_t max_size() const noexcept { return std::numeric_limits<difference_type>::max(); }
  bool empty() const noexcept { return size() == 0; }
  size_t get_count() const { return size(); }
  size_t get_size() const { return byte_size(); }

  Reference operator[](id<box_dimensions<Dimensions>> index) const {
    return Element::at(first() + linearise(index, place_.whole()));
  }
  template <int D = Dimensions, Requires<(D > 1)> = 0>
  Subscript<T, D, 1, Element> operator[](size_t index) const {
    return {first(), place_.whole(), index};
  }
  operator std::conditional_t<Dimensions == 0, Reference, NoConversion>() const { return Element::at(first()); }

  iterator begin() const noexcept { return at(0); }
  iterator end() const noexcept { return at(size()); }
  const_iterator cbegin() const noexcept { return begin(); }
  const_iterator cend() const noexcept { return end(); }
  reverse_iterator rbegin() const noexcept { return reverse_iterator(end()); }
  reverse_iterator rend() const noexcept { return reverse_iterator(begin()); }
  const_reverse_iterator crbegin() const noexcept { return const_reverse_iterator(end()); }
  const_reverse_iterator crend() const noexcept { return const_reverse_iterator(begin()); }

  // For the implementation.
  const Place& place() const { return place_; }
  T* base_address() const { return first() - linearise(place_.offset(), place_.whole()); }

  friend bool operator==(const ArrayView& a, const ArrayView& b) { return a.place_.same_as(b.place_); }
  friend bool operator!=(const ArrayView& a, const ArrayView& b) { return !(a == b); }

 protected:
  ArrayView() = default;
  explicit ArrayView(const Place& place) : place_(place) {}

 private:
  T* first() const { return static_cast<T*>(place_.first()); }

  iterator at(size_t position) const {
    if constexpr (Dimensions > 1) {
      return {first(), place_.whole(), place_.box(), static_cast<difference_type>(position)};
    } else {
      return first() + position;
    }
  }

  Place place_;
};

struct ViewHash {
  template <typename View>
  size_t operator()(const View& view) const noexcept {
    return view.place().hash();
  }
};

}  // namespace sycl::detail
