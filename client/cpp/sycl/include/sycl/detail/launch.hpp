// What the templates tell the library about a kernel launch.
#pragma once

#include <sycl/detail/kernel_name.hpp>
#include <sycl/device_copyable.hpp>
#include <sycl/item.hpp>
#include <sycl/specialization.hpp>

namespace sycl {

class handler;

namespace detail {

struct LaunchShape {
  unsigned dimensions = 1;
  Extent global;
  bool has_groups = false;
  Extent group;
  Extent offset{id<1>(0), 0};

  LaunchShape() = default;
  template <int Dimensions>
  LaunchShape(const range<Dimensions>& extent) : dimensions(Dimensions), global(extent) {}
  template <int Dimensions>
  LaunchShape(const nd_range<Dimensions>& extent)
      : dimensions(Dimensions),
        global(extent.get_global_range()),
        has_groups(true),
        group(extent.get_local_range()),
        offset(extent.get_offset(), 0) {}
};

/// A kernel and its argument block, which is the function object itself.
struct Closure {
  template <typename Kernel>
  explicit Closure(const Kernel& kernel) : entry(&kernel_entry<Kernel>()), bytes(&kernel), size(sizeof(Kernel)) {}

  KernelEntry* entry;
  const void* bytes;
  size_t size;
  /// Null for a kernel of Tandem's own.
  const KernelName* name = nullptr;
};

/// The closure of a kernel that wraps the program's `Function`.
template <typename Name, typename Function, typename Kernel>
Closure named(const Kernel& kernel) {
  using Known = std::conditional_t<std::is_same_v<Name, Unnamed>, Function, Name>;
  static_cast<void>(&Listed<Known, Kernel>::listing);
  Closure closure(kernel);
  closure.name = &kernel_name<Known>;
  return closure;
}

/// Makes the launch the command group's action.
void launch(handler& group, const Closure& closure, const LaunchShape& shape);
/// For a hierarchical kernel, which has one work-item for each of the `groups`.
void launch_work_groups(handler& group, const Closure& closure, const LaunchShape& groups, const Extent& group_size);
/// Its reqd_work_group_size, or else 1.
Extent default_group_size(const KernelEntry& entry);

template <typename Function>
constexpr void check_copyable() {
  static_assert(std::is_trivially_destructible_v<Function> || is_device_copyable_v<Function>,
                "a kernel captures something that cannot be copied to a device, such as a container, queue or buffer");
}

/// Calls `function` with each argument as an lvalue, which a parameter written `auto&` needs, and then a
/// kernel_handler if it takes one.
template <typename Function, typename... Arguments>
void with(const Function& function, Arguments&&... arguments) {
  if constexpr (std::conjunction_v<std::negation<std::is_invocable<const Function&, Arguments&...>>,
                                   std::is_invocable<const Function&, Arguments&..., kernel_handler&>>) {
    kernel_handler constants(Internal{});
    function(arguments..., constants);
  } else {
    function(arguments...);
  }
}

// A kernel's name is the mangled name of one of these types. The user's name for it is there only to be read.
template <typename Name, typename Function>
struct SingleTask {
  Function function;
  void operator()() const { detail::with(function); }
};

/// Asks nothing about groups, so the server is free to cut the range as it likes.
template <typename Name, typename Function, int Dimensions>
struct RangeKernel {
  Function function;
  void operator()() const {
    detail::with(function, item<Dimensions>(Internal{}, ask<id<Dimensions>, __tandem_global_id>(),
                                            ask<range<Dimensions>, __tandem_global_size>()));
  }
};

template <typename Name, typename Function, int Dimensions>
struct OffsetKernel {
  Function function;
  void operator()() const {
    const nd_item<Dimensions> whole(Internal{});
    detail::with(function,
                 item<Dimensions>(Internal{}, whole.get_global_id(), whole.get_global_range(), whole.get_offset()));
  }
};

template <typename Name, typename Function, int Dimensions>
struct GroupKernel {
  Function function;
  void operator()() const { detail::with(function, nd_item<Dimensions>(Internal{})); }
};

template <typename Name, typename Function, int Dimensions>
struct HierarchicalKernel {
  Function function;
  range<Dimensions> group_size;
  void operator()() const { detail::with(function, group<Dimensions>(Internal{}, group_size)); }
};

}  // namespace detail
}  // namespace sycl
