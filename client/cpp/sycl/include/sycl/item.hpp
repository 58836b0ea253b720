// What a kernel knows of its place in the launch: item, group, sub_group and nd_item.
#pragma once

#include <sycl/access.hpp>
#include <sycl/atomic.hpp>
#include <sycl/detail/work_item.hpp>
#include <sycl/range.hpp>

namespace sycl {
namespace detail {

/// An id or range from one of the work-item built-ins.
template <typename Result, std::uint64_t (&Builtin)(std::uint32_t)>
Result ask() {
  if constexpr (Result::dimensions == 1) {
    return {Builtin(0)};
  } else if constexpr (Result::dimensions == 2) {
    return {Builtin(1), Builtin(0)};
  } else {
    return {Builtin(2), Builtin(1), Builtin(0)};
  }
}

}  // namespace detail

template <int Dimensions, bool WithOffset>
class item {
 public:
  static constexpr int dimensions = Dimensions;

  constexpr item(detail::Internal /*tag*/, id<Dimensions> index, range<Dimensions> extent, id<Dimensions> offset = {})
      : index_(index), extent_(extent), offset_(offset) {}

  constexpr id<Dimensions> get_id() const { return index_; }
  constexpr size_t get_id(int dimension) const { return index_[dimension]; }
  constexpr size_t operator[](int dimension) const { return index_[dimension]; }
  constexpr range<Dimensions> get_range() const { return extent_; }
  constexpr size_t get_range(int dimension) const { return extent_[dimension]; }
  constexpr id<Dimensions> get_offset() const { return offset_; }
  constexpr size_t get_linear_id() const { return detail::linearise(index_ - offset_, extent_); }

  constexpr operator item<Dimensions, !WithOffset>() const { return {detail::Internal{}, index_, extent_, offset_}; }
  constexpr operator std::conditional_t<Dimensions == 1, size_t, detail::NoConversion>() const { return index_[0]; }

  friend constexpr bool operator==(const item& a, const item& b) {
    return a.index_ == b.index_ && a.extent_ == b.extent_ && a.offset_ == b.offset_;
  }
  friend constexpr bool operator!=(const item& a, const item& b) { return !(a == b); }

 private:
  id<Dimensions> index_;
  range<Dimensions> extent_;
  id<Dimensions> offset_;
};

template <int Dimensions = 1>
class group {
 public:
  using id_type = id<Dimensions>;
  using range_type = range<Dimensions>;
  using linear_id_type = size_t;
  static constexpr int dimensions = Dimensions;
  static constexpr memory_scope fence_scope = memory_scope::work_group;

  explicit group(detail::Internal /*tag*/) {}

  id_type get_group_id() const { return detail::ask<id_type, __tandem_group_id>(); }
  id_type get_local_id() const { return detail::ask<id_type, __tandem_local_id>(); }
  range_type get_local_range() const { return detail::ask<range_type, __tandem_group_size>(); }
  range_type get_group_range() const { return detail::ask<range_type, __tandem_group_count>(); }
  range_type get_global_range() const { return detail::ask<range_type, __tandem_global_size>(); }
  range_type get_max_local_range() const { return get_local_range(); }
  id_type get_id() const { return get_group_id(); }

  size_t get_group_id(int dimension) const { return get_group_id()[dimension]; }
  size_t get_local_id(int dimension) const { return get_local_id()[dimension]; }
  size_t get_local_range(int dimension) const { return get_local_range()[dimension]; }
  size_t get_group_range(int dimension) const { return get_group_range()[dimension]; }
  size_t get_global_range(int dimension) const { return get_global_range()[dimension]; }
  size_t get_id(int dimension) const { return get_group_id(dimension); }
  size_t operator[](int dimension) const { return get_group_id(dimension); }

  size_t get_group_linear_id() const { return detail::linearise(get_group_id(), get_group_range()); }
  size_t get_local_linear_id() const { return detail::linearise(get_local_id(), get_local_range()); }
  size_t get_group_linear_range() const { return get_group_range().size(); }
  size_t get_local_linear_range() const { return get_local_range().size(); }
  size_t get_linear_id() const { return get_group_linear_id(); }
  bool leader() const { return get_local_linear_id() == 0; }

  // A work-item only ever sees its own group.
  friend bool operator==(const group& /*a*/, const group& /*b*/) { return true; }
  friend bool operator!=(const group& /*a*/, const group& /*b*/) { return false; }
};

// clang would ignore this attribute, and a kernel that relies on it would compute something else.
#ifdef __SYCL_DEVICE_ONLY__
#define reqd_sub_group_size(size) _Pragma("GCC error \"reqd_sub_group_size is not supported: sub-groups have size 1\"")
#endif

/// Every work-item is a sub-group of its own.
class sub_group {
 public:
  using id_type = id<1>;
  using range_type = range<1>;
  using linear_id_type = std::uint32_t;
  static constexpr int dimensions = 1;
  static constexpr memory_scope fence_scope = memory_scope::sub_group;

  template <int Dimensions>
  sub_group(detail::Internal /*tag*/, const group<Dimensions>& parent)
      : index_(parent.get_local_linear_id()), count_(parent.get_local_linear_range()) {}

  id_type get_group_id() const { return index_; }
  id_type get_local_id() const { return 0; }
  range_type get_local_range() const { return 1; }
  range_type get_group_range() const { return count_; }
  range_type get_max_local_range() const { return 1; }
  linear_id_type get_group_linear_id() const { return index_; }
  linear_id_type get_local_linear_id() const { return 0; }
  linear_id_type get_group_linear_range() const { return count_; }
  linear_id_type get_local_linear_range() const { return 1; }
  bool leader() const { return true; }

  friend bool operator==(const sub_group& a, const sub_group& b) { return a.index_ == b.index_; }
  friend bool operator!=(const sub_group& a, const sub_group& b) { return !(a == b); }

 private:
  linear_id_type index_;
  linear_id_type count_;
};

template <typename T>
struct is_group : std::is_same<T, sub_group> {};
template <int Dimensions>
struct is_group<group<Dimensions>> : std::true_type {};
template <typename T>
inline constexpr bool is_group_v = is_group<T>::value;

template <typename Group, detail::Requires<is_group_v<Group>> = 0>
void group_barrier(Group /*group*/, memory_scope fence_scope = Group::fence_scope) {
  const bool wider = fence_scope > Group::fence_scope;
  if (wider) {
    atomic_fence(memory_order::release, fence_scope);
  }
  if constexpr (!std::is_same_v<Group, sub_group>) {
    __tandem_barrier();
  }
  if (wider) {
    atomic_fence(memory_order::acquire, fence_scope);
  }
}

template <int Dimensions = 1>
class nd_item {
 public:
  static constexpr int dimensions = Dimensions;

  explicit nd_item(detail::Internal /*tag*/) {}

  group<Dimensions> get_group() const { return group<Dimensions>(detail::Internal{}); }
  sub_group get_sub_group() const { return {detail::Internal{}, get_group()}; }

  id<Dimensions> get_global_id() const { return detail::ask<id<Dimensions>, __tandem_global_id>(); }
  id<Dimensions> get_local_id() const { return get_group().get_local_id(); }
  id<Dimensions> get_offset() const { return detail::ask<id<Dimensions>, __tandem_global_offset>(); }
  range<Dimensions> get_global_range() const { return get_group().get_global_range(); }
  range<Dimensions> get_local_range() const { return get_group().get_local_range(); }
  range<Dimensions> get_group_range() const { return get_group().get_group_range(); }
  nd_range<Dimensions> get_nd_range() const { return {get_global_range(), get_local_range(), get_offset()}; }

  size_t get_global_id(int dimension) const { return get_global_id()[dimension]; }
  size_t get_local_id(int dimension) const { return get_local_id()[dimension]; }
  size_t get_group(int dimension) const { return get_group()[dimension]; }
  size_t get_global_range(int dimension) const { return get_global_range()[dimension]; }
  size_t get_local_range(int dimension) const { return get_local_range()[dimension]; }
  size_t get_group_range(int dimension) const { return get_group_range()[dimension]; }

  size_t get_global_linear_id() const { return detail::linearise(get_global_id() - get_offset(), get_global_range()); }
  size_t get_local_linear_id() const { return get_group().get_local_linear_id(); }
  size_t get_group_linear_id() const { return get_group().get_group_linear_id(); }

  void barrier(access::fence_space /*space*/ = access::fence_space::global_and_local) const { __tandem_barrier(); }
  void mem_fence(access::fence_space /*space*/ = access::fence_space::global_and_local) const {
    atomic_fence(memory_order::acq_rel, memory_scope::work_group);
  }

  // A work-item only ever sees its own.
  friend bool operator==(const nd_item& /*a*/, const nd_item& /*b*/) { return true; }
  friend bool operator!=(const nd_item& /*a*/, const nd_item& /*b*/) { return false; }
};

}  // namespace sycl
