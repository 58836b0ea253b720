// sycl::span, which C++17 programs need in place of std::span.
#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <sycl/detail/elementwise.hpp>

namespace sycl {

inline constexpr std::size_t dynamic_extent = static_cast<std::size_t>(-1);

template <typename T, std::size_t Extent = dynamic_extent>
class span {
 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;
  using iterator = T*;
  static constexpr size_type extent = Extent;

  constexpr span() = default;
  constexpr span(T* first, size_type count) : data_(first), size_(count) {}
  template <typename End, detail::Requires<std::is_convertible_v<End*, const T*>> = 0>
  constexpr span(T* first, End* last) : span(first, last - first) {}
  template <typename Container,
            detail::Requires<std::is_convertible_v<decltype(std::data(std::declval<Container&>())), T*>> = 0>
  constexpr span(Container& container) : span(std::data(container), std::size(container)) {}
  template <typename U, size_type OtherExtent, detail::Requires<std::is_convertible_v<U*, T*>> = 0>
  constexpr span(const span<U, OtherExtent>& other) : span(other.data(), other.size()) {}

  constexpr T* data() const { return data_; }
  constexpr size_type size() const { return size_; }
  constexpr size_type size_bytes() const { return size_ * sizeof(T); }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* begin() const { return data_; }
  constexpr T* end() const { return data_ + size_; }
  constexpr T& operator[](size_type index) const { return data_[index]; }
  constexpr T& front() const { return data_[0]; }
  constexpr T& back() const { return data_[size_ - 1]; }
  constexpr span<T> first(size_type count) const { return {data_, count}; }
  constexpr span<T> last(size_type count) const { return {end() - count, count}; }
  constexpr span<T> subspan(size_type offset, size_type count = dynamic_extent) const {
    return {data_ + offset, count == dynamic_extent ? size_ - offset : count};
  }

 private:
  T* data_ = nullptr;
  size_type size_ = 0;
};

template <typename T, std::size_t Count>
span(T (&)[Count]) -> span<T, Count>;
template <typename T, std::size_t Count>
span(std::array<T, Count>&) -> span<T, Count>;
template <typename T, std::size_t Count>
span(const std::array<T, Count>&) -> span<const T, Count>;
template <typename Container>
span(Container&) -> span<std::remove_pointer_t<decltype(std::declval<Container&>().data())>>;

}  // namespace sycl
