// cl_khr_command_buffer, version 0.9.8. The system's headers may describe an earlier one, with other signatures.
#pragma once

#include <map>
#include <mutex>
#include <string_view>

#include "client/cpp/core/graph.hpp"
#include "client/cpp/opencl/buffer.hpp"
#include "client/cpp/opencl/kernel.hpp"
#include "client/cpp/opencl/queue.hpp"

namespace tandem::opencl {

inline constexpr cl_version command_buffer_version = CL_MAKE_VERSION(0, 9, 8);
inline constexpr cl_device_info command_buffer_supported_queue_properties = 0x129A;

/// A recorded graph. Thread-safe.
class CommandBuffer : public Object<CommandBuffer, cl_command_buffer_khr, CL_INVALID_COMMAND_BUFFER_KHR> {
 public:
  /// A command, and the objects that it needs to outlive it.
  struct Step {
    v1::GraphNode node;
    std::vector<BufferUse> buffers = {};
    Reference<Kernel> kernel = {};
    bool is_barrier = false;
  };

  CommandBuffer(Queue& queue, std::vector<cl_command_buffer_properties_khr> properties);

  [[nodiscard]] client::Recorder recorder() const { return {job(), queue->device->listed.index()}; }
  /// Returns the step's sync point, which is its node's number in the graph.
  cl_sync_point_khr record(Step step, std::span<const cl_sync_point_khr> after);
  void finalise();
  [[nodiscard]] bool is_finalised() const { return finalised_; }
  void replay(const Command& command);

  const Reference<Queue> queue;
  const std::vector<cl_command_buffer_properties_khr> properties;

 private:
  struct HeldBuffer {
    Reference<Buffer> buffer;
    bool written = false;
    cl_sync_point_khr last_user = 0;
  };

  std::mutex mutex_;
  std::atomic<bool> finalised_ = false;
  v1::Graph content_;
  cl_sync_point_khr last_barrier_ = 0;
  /// The latest barrier that waits for all before it, or else the first step.
  cl_sync_point_khr last_join_ = 1;
  std::map<const Buffer*, HeldBuffer> buffers_;
  std::map<const Kernel*, Reference<Kernel>> kernels_;
  std::vector<client::Access> pipes_;
  std::vector<const HeldBuffer*> mirrored_;
  client::Graph graph_{job()};
};

/// Null if the extension has no such function.
void* find_command_buffer_call(std::string_view name);

}  // namespace tandem::opencl
