// multi_ptr. The kernel compiler infers address spaces, so it holds an ordinary pointer whatever its space.
#pragma once

#include <cstddef>
#include <iterator>
#include <sycl/access.hpp>
#include <sycl/detail/elementwise.hpp>
#include <sycl/detail/work_item.hpp>

/// 0 for private memory, 1 for global and 3 for local.
extern "C" SYCL_EXTERNAL unsigned __tandem_address_space(const void* pointer);

namespace sycl {

using addrspace = access::address_space;
inline constexpr addrspace addrspace_global = addrspace::global_space;
inline constexpr addrspace addrspace_local = addrspace::local_space;
inline constexpr addrspace addrspace_private = addrspace::private_space;
inline constexpr addrspace addrspace_generic = addrspace::generic_space;

template <typename T, access::address_space Space, access::decorated Decorated = access::decorated::legacy>
class multi_ptr {
  /// The legacy interface drops the const of a read-only accessor.
  template <typename U>
  using FromAccessor = std::conditional_t<Decorated == access::decorated::legacy, std::remove_const_t<U>, U>;

 public:
  static constexpr bool is_decorated = Decorated == access::decorated::yes;
  static constexpr access::address_space address_space = Space;
  using value_type = T;
  using element_type = T;
  using pointer = T*;
  using reference = std::add_lvalue_reference_t<T>;
  using iterator_category = std::random_access_iterator_tag;
  using difference_type = std::ptrdiff_t;
  using pointer_t = T*;
  using const_pointer_t = const T*;
  using reference_t = reference;
  using const_reference_t = std::add_lvalue_reference_t<const T>;

  multi_ptr() = default;
  multi_ptr(std::nullptr_t) {}
  multi_ptr(T* address) : address_(address) {}
  template <typename Accessor, typename U = std::remove_pointer_t<decltype(std::declval<Accessor>().base_address())>,
            detail::Requires<std::is_convertible_v<FromAccessor<U>*, T*>> = 0>
  multi_ptr(const Accessor& accessor) : address_(const_cast<FromAccessor<U>*>(accessor.base_address())) {}
  template <typename U, access::address_space OtherSpace, access::decorated OtherDecorated,
            detail::Requires<std::is_convertible_v<U*, T*> &&
                             (OtherSpace == Space || Space == access::address_space::generic_space)> = 0>
  multi_ptr(const multi_ptr<U, OtherSpace, OtherDecorated>& other) : address_(other.get()) {}
  template <typename U, access::decorated OtherDecorated, detail::Requires<std::is_void_v<U> && !std::is_void_v<T>> = 0>
  explicit multi_ptr(const multi_ptr<U, Space, OtherDecorated>& other) : address_(static_cast<T*>(other.get())) {}

  T* get() const { return address_; }
  T* get_raw() const { return address_; }
  T* get_decorated() const { return address_; }
  /// Also gives the comparisons and the difference of two pointers.
  operator T*() const { return address_; }
  reference operator*() const { return *address_; }
  T* operator->() const { return address_; }
  void prefetch(std::size_t /*elements*/) const {}

  multi_ptr& operator+=(difference_type count) { return *this = address_ + count; }
  multi_ptr& operator-=(difference_type count) { return *this = address_ - count; }
  multi_ptr& operator++() { return *this += 1; }
  multi_ptr& operator--() { return *this -= 1; }
  multi_ptr operator++(int) { return address_++; }
  multi_ptr operator--(int) { return address_--; }

  template <typename Count, detail::Requires<std::is_convertible_v<Count, difference_type>> = 0>
  friend multi_ptr operator+(const multi_ptr& a, const Count& count) {
    return a.address_ + count;
  }
  template <typename Count, detail::Requires<std::is_convertible_v<Count, difference_type>> = 0>
  friend multi_ptr operator-(const multi_ptr& a, const Count& count) {
    return a.address_ - count;
  }

  // Built-in pointers cannot be ordered against nullptr, which comes before every address.
  friend bool operator<(const multi_ptr& /*a*/, std::nullptr_t) { return false; }
  friend bool operator>(const multi_ptr& a, std::nullptr_t) { return a.address_ != nullptr; }
  friend bool operator<=(const multi_ptr& a, std::nullptr_t) { return a.address_ == nullptr; }
  friend bool operator>=(const multi_ptr& /*a*/, std::nullptr_t) { return true; }
  friend bool operator<(std::nullptr_t, const multi_ptr& b) { return b > nullptr; }
  friend bool operator>(std::nullptr_t, const multi_ptr& b) { return b < nullptr; }
  friend bool operator<=(std::nullptr_t, const multi_ptr& b) { return b >= nullptr; }
  friend bool operator>=(std::nullptr_t, const multi_ptr& b) { return b <= nullptr; }

 private:
  T* address_ = nullptr;
};

#define TANDEM_POINTER_ALIASES(space)                                                \
  template <typename T, access::decorated Decorated = access::decorated::legacy>     \
  using space##_ptr = multi_ptr<T, access::address_space::space##_space, Decorated>; \
  template <typename T>                                                              \
  using raw_##space##_ptr = space##_ptr<T, access::decorated::no>;                   \
  template <typename T>                                                              \
  using decorated_##space##_ptr = space##_ptr<T, access::decorated::yes>
TANDEM_POINTER_ALIASES(global);
TANDEM_POINTER_ALIASES(local);
TANDEM_POINTER_ALIASES(private);
TANDEM_POINTER_ALIASES(generic);
#undef TANDEM_POINTER_ALIASES

template <typename T>
using constant_ptr = multi_ptr<T, access::address_space::constant_space>;

/// In a kernel, null unless `pointer` points into `Space`.
template <access::address_space Space, access::decorated Decorated, typename T>
multi_ptr<T, Space, Decorated> address_space_cast(T* pointer) {
#ifdef __SYCL_DEVICE_ONLY__
  if constexpr (Space != addrspace_generic) {
    constexpr unsigned wanted = Space == addrspace_private ? 0 : Space == addrspace_local ? 3 : 1;
    return __tandem_address_space(const_cast<std::remove_cv_t<T>*>(pointer)) == wanted ? pointer : nullptr;
  }
#endif
  return pointer;
}

template <typename T, access::address_space Space, access::decorated Decorated = access::decorated::legacy>
multi_ptr<T, Space, Decorated> make_ptr(T* pointer) {
  return address_space_cast<Space, Decorated>(pointer);
}

template <typename T>
struct remove_decoration {
  using type = T;
};
template <typename T>
using remove_decoration_t = T;

}  // namespace sycl
