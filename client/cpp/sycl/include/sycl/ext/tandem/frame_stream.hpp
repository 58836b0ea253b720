// A recorded graph as a pipeline, through which several frames pass at once.
#pragma once

#include <optional>
#include <sycl/ext/tandem/graph.hpp>

#define SYCL_EXT_TANDEM_FRAME_STREAM 1

namespace sycl {
namespace detail {
class StreamState;
}

namespace ext::tandem {

/// Where a frame enters or leaves: memory that the stream's graph owns.
struct frame_port {
  template <typename T>
  frame_port(T* first, size_t count) : address(first), bytes(count * sizeof(T)) {}

  void* address;
  size_t bytes;
};

/// Each frame in flight has its own set of the graph's allocations. Frames share all other memory, and the results are
/// those of running them one after another. The last copy of a stream waits for its frames.
class frame_stream : public sycl::detail::Handle<sycl::detail::StreamState> {
 public:
  /// Finalises the graph, which cannot hold host tasks or copies to and from the program's own memory. `depth` frames
  /// may be in flight. They count as commands of `target`, and if that is in order they follow its other commands.
  frame_stream(const queue& target, const sycl::detail::ModifiableGraph& graph, const std::vector<frame_port>& inputs,
               const std::vector<frame_port>& outputs, size_t depth = 4);

  /// Sends a frame, first waiting until fewer than `depth` are in flight. It takes a pointer for each port, to USM or
  /// the program's own memory, which must be left alone until the event has completed. Events complete in order.
  event push(const std::vector<const void*>& sources, const std::vector<void*>& destinations,
             sycl::detail::Events after = {});
  /// Gives nothing where push would wait.
  std::optional<event> try_push(const std::vector<const void*>& sources, const std::vector<void*>& destinations,
                                sycl::detail::Events after = {});

  size_t depth() const;
  size_t in_flight() const;
  /// For the frames pushed so far.
  void wait() const;
  /// As for a graph.
  void cancel_loops() const;
};

}  // namespace ext::tandem
}  // namespace sycl

template <>
struct std::hash<sycl::ext::tandem::frame_stream> : sycl::detail::HandleHash {};
