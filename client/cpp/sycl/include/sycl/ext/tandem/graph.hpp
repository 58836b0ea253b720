// What Tandem adds to recorded graphs: temporaries, several devices, and decisions that the server takes by itself.
#pragma once

#include <initializer_list>
#include <sycl/ext/oneapi/experimental/graph.hpp>

#define SYCL_EXT_TANDEM_GRAPH 1

namespace sycl {
namespace detail {

/// An integer in USM, which is read as unsigned when its node's turn comes.
struct DeviceValue {
  template <typename T>
  DeviceValue(const T* place) : address(place), bytes(sizeof(T)) {
    static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "a condition or size is an integer of at most 64 bits");
  }

  const void* address;
  size_t bytes;
};

void* allocate_temporary(GraphState& graph, size_t count, size_t element_bytes, size_t alignment);
void take_size_from(handler& group, std::initializer_list<DeviceValue> sizes);

}  // namespace detail

namespace ext::tandem {

/// Device memory that the graph owns, and whose content is dead between replays. So it may never be stored, and each
/// frame of a stream has its own. Throws errc::memory_allocation if there is no room.
template <typename T>
T* temporary(const sycl::detail::ModifiableGraph& graph, size_t count) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  return static_cast<T*>(sycl::detail::allocate_temporary(*graph.state(), count, sizeof(T), alignof(T)));
}

// The next four are for command groups that become nodes of a graph. A body is taken as it is at the call, and cannot
// hold host tasks or copies to and from the program's own memory.

/// The group's action: runs `body` for as long as the condition is not 0, which is tested before each round.
void run_while(handler& group, sycl::detail::DeviceValue condition, const sycl::detail::ModifiableGraph& body);

/// The group's action: runs `body` if the condition is not 0.
void run_if(handler& group, sycl::detail::DeviceValue condition, const sycl::detail::ModifiableGraph& body);
void run_if(handler& group, sycl::detail::DeviceValue condition, const sycl::detail::ModifiableGraph& body,
            const sycl::detail::ModifiableGraph& otherwise);

/// The group's kernel takes its range from memory, one size for each dimension, rounded up to whole work-groups. The
/// range given to parallel_for is the most that it may be.
template <typename... Sizes>
void size_from(handler& group, const Sizes*... sizes) {
  static_assert(sizeof...(Sizes) >= 1 && sizeof...(Sizes) <= 3, "a range has 1 to 3 dimensions");
  sycl::detail::take_size_from(group, {sizes...});
}

/// In a graph for the node device: keeps the group's kernel, copy or fill to one of its members.
void run_on(handler& group, const device& member);

/// In the graph's submissions so far, no loop begins another round. The nodes after a loop still run. Does not wait.
void cancel_loops(const sycl::detail::ExecutableGraph& graph);

}  // namespace ext::tandem
}  // namespace sycl
