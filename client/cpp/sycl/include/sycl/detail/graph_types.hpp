// What handler and queue need to know of recorded graphs.
#pragma once

#include <cstddef>
#include <memory>
#include <sycl/accessor.hpp>
#include <vector>

namespace sycl {

namespace ext::oneapi::experimental {

enum class graph_state { modifiable, executable };
enum class queue_state { executing, recording };
enum class node_type {
  empty,
  subgraph,
  kernel,
  memcpy,
  memset,
  memfill,
  prefetch,
  memadvise,
  ext_oneapi_barrier,
  host_task,
  async_malloc,
  async_free,
  ext_tandem_while,
  ext_tandem_if,
};

template <graph_state State = graph_state::modifiable>
class command_graph;
template <typename T>
class dynamic_parameter;

}  // namespace ext::oneapi::experimental

namespace detail {

using NodeType = ext::oneapi::experimental::node_type;
using ModifiableGraph = ext::oneapi::experimental::command_graph<>;
using ExecutableGraph = ext::oneapi::experimental::command_graph<ext::oneapi::experimental::graph_state::executable>;

struct DynamicGroupState;
class ExecutableState;
class GraphState;
struct ParameterState;

/// The value of a dynamic parameter, in the forms that kernels take it.
struct ParameterValue {
  template <typename T>
  explicit ParameterValue(const T& value) : captured(bytes_of(value)), alignment(alignof(T)), argument(captured) {}

  template <typename T, int Dimensions, access_mode Mode, access::placeholder IsPlaceholder>
  explicit ParameterValue(const accessor<T, Dimensions, Mode, target::device, IsPlaceholder>& memory)
      : captured(bytes_of(memory)),
        alignment(alignof(void*)),
        argument(bytes_of(memory.buffer_start())),
        use(memory.use()) {}

  template <typename T>
  static std::vector<std::byte> bytes_of(const T& value) {
    const auto* first = reinterpret_cast<const std::byte*>(std::addressof(value));
    return {first, first + sizeof(T)};  // NOLINT(bugprone-sizeof-expression)
  }

  /// In a function object.
  std::vector<std::byte> captured;
  size_t alignment;
  /// For a kernel built from source.
  std::vector<std::byte> argument;
  /// For an accessor.
  BufferUse use = {};
};

}  // namespace detail
}  // namespace sycl
