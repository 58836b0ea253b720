// DPC++'s ways of reaching a work-group and its memory from any function, which code translated from CUDA relies on.
#pragma once

#include <new>
#include <sycl/functional.hpp>
#include <sycl/item.hpp>
#include <sycl/multi_ptr.hpp>

#define SYCL_EXT_ONEAPI_FREE_FUNCTION_QUERIES 1
#define SYCL_EXT_ONEAPI_LOCAL_MEMORY 1

namespace sycl {
namespace detail {

/// Has one work-item call `construct` on new local memory, before any other can see it.
template <typename T, typename Group, typename Construct>
local_ptr<T> make_local(Group members, const Construct& construct) {
  static_assert(std::is_trivially_destructible_v<T>, "an object in local memory is never destroyed");
  void* const memory = __tandem_new_local_memory(sizeof(T), alignof(T));
  if constexpr (!std::is_null_pointer_v<Construct>) {
    if (members.leader()) {
      construct(memory);
    }
    group_barrier(members);
  }
  return static_cast<T*>(memory);
}

}  // namespace detail

namespace ext::oneapi {

template <typename T, typename Group, typename... Arguments>
local_ptr<T> group_local_memory(Group members, Arguments&&... arguments) {
  return sycl::detail::make_local<T>(members,
                                     [&](void* memory) { new (memory) T{std::forward<Arguments>(arguments)...}; });
}

template <typename T, typename Group>
local_ptr<T> group_local_memory_for_overwrite(Group members) {
  if constexpr (std::is_trivially_default_constructible_v<T>) {
    return sycl::detail::make_local<T>(members, nullptr);
  } else {
    return sycl::detail::make_local<T>(members, [](void* memory) { new (memory) T; });
  }
}

namespace this_work_item {

template <int Dimensions>
nd_item<Dimensions> get_nd_item() {
  return nd_item<Dimensions>(sycl::detail::Internal{});
}
template <int Dimensions>
group<Dimensions> get_work_group() {
  return group<Dimensions>(sycl::detail::Internal{});
}
/// A launch's missing dimensions have size 1, so three serve for any.
inline sub_group get_sub_group() { return get_nd_item<3>().get_sub_group(); }

}  // namespace this_work_item

// The names that these had before SYCL 2020.
using sycl::bit_and;
using sycl::bit_or;
using sycl::bit_xor;
using sycl::maximum;
using sycl::minimum;
using sycl::multiplies;
using sycl::plus;

}  // namespace ext::oneapi
}  // namespace sycl
