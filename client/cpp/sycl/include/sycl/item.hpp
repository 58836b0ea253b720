// What a kernel knows of its place in the launch: item, h_item, group, sub_group and nd_item.
#pragma once

#include <sycl/access.hpp>
#include <sycl/atomic.hpp>
#include <sycl/detail/attributes.hpp>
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

/// Deprecated, with all of hierarchical parallelism.
template <int Dimensions>
class h_item {
  using Item = item<Dimensions, false>;

 public:
  static constexpr int dimensions = Dimensions;

  h_item(detail::Internal /*tag*/, Item global, Item logical, Item physical)
      : global_(global), logical_(logical), physical_(physical) {}

#define TANDEM_VIEW(name, member)                                                          \
  Item get_##name() const { return member; }                                               \
  range<Dimensions> get_##name##_range() const { return (member).get_range(); }            \
  size_t get_##name##_range(int dimension) const { return (member).get_range(dimension); } \
  id<Dimensions> get_##name##_id() const { return (member).get_id(); }                     \
  size_t get_##name##_id(int dimension) const { return (member).get_id(dimension); }
  TANDEM_VIEW(global, global_)
  TANDEM_VIEW(local, logical_)
  TANDEM_VIEW(logical_local, logical_)
  TANDEM_VIEW(physical_local, physical_)
#undef TANDEM_VIEW

  friend bool operator==(const h_item& a, const h_item& b) {
    return a.global_ == b.global_ && a.logical_ == b.logical_ && a.physical_ == b.physical_;
  }
  friend bool operator!=(const h_item& a, const h_item& b) { return !(a == b); }

 private:
  Item global_;
  Item logical_;
  Item physical_;
};

/// A copy is complete, for the whole group, when async_work_group_copy returns.
class device_event {
 public:
  explicit device_event(detail::Internal /*tag*/) {}
  void wait() {}
};

namespace detail {

/// Calls `visit(id)` for each position in the range, with the last dimension fastest.
template <int Dimension = 0, int Dimensions, typename Visit>
void for_each_id(const range<Dimensions>& extent, const Visit& visit, id<Dimensions> index = {}) {
  for (size_t position = 0; position < extent[Dimension]; ++position) {
    index[Dimension] = position;
    if constexpr (Dimension + 1 < Dimensions) {
      for_each_id<Dimension + 1>(extent, visit, index);
    } else {
      visit(index);
    }
  }
}

}  // namespace detail

/// In a hierarchical kernel, one work-item of the device plays the whole group. Variables in the group's scope are then
/// shared, and its code runs once, just as they are written; parallel_for_work_item is a loop.
template <int Dimensions = 1>
class group {
 public:
  using id_type = id<Dimensions>;
  using range_type = range<Dimensions>;
  using linear_id_type = size_t;
  static constexpr int dimensions = Dimensions;
  static constexpr memory_scope fence_scope = memory_scope::work_group;

  /// The calling work-item's group in an nd_range.
  explicit group(detail::Internal /*tag*/)
      : index_(detail::ask<id_type, __tandem_group_id>()),
        size_(detail::ask<range_type, __tandem_group_size>()),
        count_(detail::ask<range_type, __tandem_group_count>()),
        is_hierarchical_(false) {}
  /// The group that the calling work-item plays.
  group(detail::Internal /*tag*/, range_type size)
      : index_(detail::ask<id_type, __tandem_global_id>()),
        size_(size),
        count_(detail::ask<range_type, __tandem_global_size>()),
        is_hierarchical_(true) {}

  id_type get_group_id() const { return index_; }
  id_type get_local_id() const { return is_hierarchical_ ? id_type() : detail::ask<id_type, __tandem_local_id>(); }
  range_type get_local_range() const { return size_; }
  range_type get_group_range() const { return count_; }
  range_type get_global_range() const { return count_ * size_; }
  range_type get_max_local_range() const { return size_; }
  id_type get_id() const { return index_; }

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

  template <typename Function>
  void parallel_for_work_item(const Function& function) const {
    detail::for_each_id(size_, [&](const id_type& local) { run_item(function, local, size_, local); });
  }
  template <typename Function>
  void parallel_for_work_item(range_type logical_range, const Function& function) const {
    detail::for_each_id(logical_range, [&](const id_type& logical) {
      run_item(function, logical, logical_range, logical % id_type(size_));
    });
  }

  /// Between a multi_ptr to local memory and one to global memory, to which the stride applies.
  template <typename T, access::address_space Space, access::decorated Decorated, typename Source>
  device_event async_work_group_copy(multi_ptr<T, Space, Decorated> destination, Source source, size_t count,
                                     size_t stride = 1) const {
    constexpr bool gathers = Space == access::address_space::local_space;
    const size_t workers = is_hierarchical_ ? 1 : get_local_linear_range();
    for (size_t i = get_local_linear_id(); i < count; i += workers) {
      (&*destination)[gathers ? i : i * stride] = (&*source)[gathers ? i * stride : i];
    }
    barrier(detail::Internal{});
    return device_event(detail::Internal{});
  }
  template <typename... Events>
  void wait_for(Events... events) const {
    (events.wait(), ...);
  }
  template <access_mode Mode = access_mode::read_write>
  void mem_fence(access::fence_space /*space*/ = access::fence_space::global_and_local) const {
    atomic_fence(memory_order::acq_rel, fence_scope);
  }

  /// For the implementation.
  void barrier(detail::Internal /*tag*/) const {
    if (!is_hierarchical_) {
      __tandem_barrier();
    }
  }

  friend bool operator==(const group& a, const group& b) {
    return a.index_ == b.index_ && a.size_ == b.size_ && a.count_ == b.count_;
  }
  friend bool operator!=(const group& a, const group& b) { return !(a == b); }

 private:
  template <typename Function>
  void run_item(const Function& function, id_type logical, range_type logical_range, id_type physical) const {
    constexpr detail::Internal tag;
    h_item<Dimensions> work_item(tag, {tag, index_ * id_type(size_) + physical, get_global_range()},
                                 {tag, logical, logical_range}, {tag, physical, size_});
    function(work_item);
  }

  id_type index_;
  range_type size_;
  range_type count_;
  bool is_hierarchical_;
};

/// One T for each work-item of a hierarchical kernel's group.
template <typename T, int Dimensions = 1>
class private_memory {
 public:
  private_memory(const group<Dimensions>& /*members*/) {}
  T& operator()(const h_item<Dimensions>& work_item) { return values_[work_item.get_physical_local().get_linear_id()]; }

 private:
  T values_[detail::max_group_size];
};

/// A run of work-items with adjacent local linear ids. A work-group's last may be short.
class sub_group {
 public:
  using id_type = id<1>;
  using range_type = range<1>;
  using linear_id_type = std::uint32_t;
  static constexpr int dimensions = 1;
  static constexpr memory_scope fence_scope = memory_scope::sub_group;

  template <int Dimensions>
  sub_group(detail::Internal /*tag*/, const group<Dimensions>& parent)
      : position_(parent.get_local_linear_id()), work_items_(parent.get_local_linear_range()) {}

  id_type get_group_id() const { return get_group_linear_id(); }
  id_type get_local_id() const { return get_local_linear_id(); }
  range_type get_local_range() const { return get_local_linear_range(); }
  range_type get_group_range() const { return get_group_linear_range(); }
  range_type get_max_local_range() const { return width(); }
  linear_id_type get_group_linear_id() const { return position_ / width(); }
  linear_id_type get_local_linear_id() const { return position_ % width(); }
  linear_id_type get_group_linear_range() const { return (work_items_ + width() - 1) / width(); }
  linear_id_type get_local_linear_range() const {
    // The first test is the same for the whole work-group, so it usually makes the answer a constant.
    return work_items_ % width() == 0 || get_group_linear_id() < work_items_ / width() ? width()
                                                                                       : work_items_ % width();
  }
  bool leader() const { return get_local_linear_id() == 0; }

  // For the implementation.
  void barrier(detail::Internal /*tag*/) const {
    if (width() > 1) {
      __tandem_sub_group_barrier(position_, width());
    }
  }
  /// The word that the member `source` gives.
  std::uint32_t shuffle(detail::Internal /*tag*/, std::uint32_t word, linear_id_type source) const {
    return width() > 1 ? __tandem_shuffle_32(position_, width(), word, source % width()) : word;
  }
  std::uint64_t shuffle(detail::Internal /*tag*/, std::uint64_t word, linear_id_type source) const {
    return width() > 1 ? __tandem_shuffle_64(position_, width(), word, source % width()) : word;
  }
  /// The size of the work-group's first sub-group.
  linear_id_type longest(detail::Internal /*tag*/) const { return work_items_ < width() ? work_items_ : width(); }

  friend bool operator==(const sub_group& a, const sub_group& b) {
    return a.get_group_linear_id() == b.get_group_linear_id();
  }
  friend bool operator!=(const sub_group& a, const sub_group& b) { return !(a == b); }

 private:
  static linear_id_type width() {
    const linear_id_type required = __tandem_required_sub_group_size();
    return required != 0 ? required : detail::default_sub_group_size;
  }

  linear_id_type position_;
  linear_id_type work_items_;
};

template <typename T>
struct is_group : std::is_same<T, sub_group> {};
template <int Dimensions>
struct is_group<group<Dimensions>> : std::true_type {};
template <typename T>
inline constexpr bool is_group_v = is_group<T>::value;

template <typename Group, detail::Requires<is_group_v<Group>> = 0>
void group_barrier(Group members, memory_scope fence_scope = Group::fence_scope) {
  const bool wider = fence_scope > Group::fence_scope;
  if (wider) {
    atomic_fence(memory_order::release, fence_scope);
  }
  members.barrier(detail::Internal{});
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
  id<Dimensions> get_local_id() const { return detail::ask<id<Dimensions>, __tandem_local_id>(); }
  id<Dimensions> get_offset() const { return detail::ask<id<Dimensions>, __tandem_global_offset>(); }
  range<Dimensions> get_global_range() const { return detail::ask<range<Dimensions>, __tandem_global_size>(); }
  range<Dimensions> get_local_range() const { return detail::ask<range<Dimensions>, __tandem_group_size>(); }
  range<Dimensions> get_group_range() const { return detail::ask<range<Dimensions>, __tandem_group_count>(); }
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
  template <access_mode Mode = access_mode::read_write>
  void mem_fence(access::fence_space space = access::fence_space::global_and_local) const {
    get_group().mem_fence(space);
  }
  template <typename Destination, typename Source>
  device_event async_work_group_copy(Destination destination, Source source, size_t count, size_t stride = 1) const {
    return get_group().async_work_group_copy(destination, source, count, stride);
  }
  template <typename... Events>
  void wait_for(Events... events) const {
    get_group().wait_for(events...);
  }

  // A work-item only ever sees its own.
  friend bool operator==(const nd_item& /*a*/, const nd_item& /*b*/) { return true; }
  friend bool operator!=(const nd_item& /*a*/, const nd_item& /*b*/) { return false; }
};

}  // namespace sycl
