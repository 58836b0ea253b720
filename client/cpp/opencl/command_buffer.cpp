#include "client/cpp/opencl/command_buffer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "wire/graph_limits.hpp"

namespace tandem::opencl {

CommandBuffer::CommandBuffer(Queue& queue, std::vector<cl_command_buffer_properties_khr> properties)
    : queue(queue), properties(std::move(properties)) {}

cl_sync_point_khr CommandBuffer::record(Step step, std::span<const cl_sync_point_khr> after) {
  const std::scoped_lock lock(mutex_);
  require(!finalised_, CL_INVALID_OPERATION);
  const cl_sync_point_khr own = content_.nodes_size() + 1;
  require(std::ranges::all_of(after, [&](cl_sync_point_khr earlier) { return earlier > 0 && earlier < own; }),
          CL_INVALID_SYNC_POINT_WAIT_LIST_KHR);
  if (own > wire::max_graph_nodes) {
    queue->context->notify({v1::ERROR_CODE_INVALID_ARGUMENT,
                            fmt::format("a command buffer holds at most {} commands", wire::max_graph_nodes)});
    throw Refusal(CL_OUT_OF_RESOURCES);
  }

  const auto follow = [&](cl_sync_point_khr earlier) {
    if (earlier != 0) {
      step.node.add_after(earlier);
    }
  };
  if ((queue->flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0) {
    follow(own - 1);
  } else if (step.is_barrier && after.empty()) {
    for (cl_sync_point_khr earlier = std::exchange(last_join_, own); earlier < own; ++earlier) {
      follow(earlier);
    }
  } else {
    std::ranges::for_each(after, follow);
    follow(last_barrier_);
  }
  last_barrier_ = step.is_barrier ? own : last_barrier_;

  for (const auto& [buffer, may_write] : step.buffers) {
    HeldBuffer& held = buffers_.try_emplace(buffer, *buffer).first->second;
    held.written |= may_write;
    if (const cl_sync_point_khr earlier = std::exchange(held.last_user, own); buffer->pipe && earlier != own) {
      follow(earlier);
    }
  }
  if (step.kernel) {
    kernels_.try_emplace(&*step.kernel, step.kernel);
  }
  step.node.set_id(own);
  *content_.add_nodes() = std::move(step.node);
  return own;
}

void CommandBuffer::finalise() {
  const std::scoped_lock lock(mutex_);
  require(!finalised_, CL_INVALID_OPERATION);
  graph_.define(content_);
  content_ = {};
  for (const auto& [buffer, held] : buffers_) {
    if (buffer->pipe) {
      pipes_.push_back(buffer->whole_access());
    } else if (buffer->mirror) {
      mirrored_.push_back(&held);
    }
  }
  finalised_ = true;
}

void CommandBuffer::replay(const Command& command) {
  for (const HeldBuffer* held : mirrored_) {
    held->buffer->mirror->before_use();
  }
  client::Placement placement = command.placement();
  placement.accesses = pipes_;
  client::EventPtr node = job().replay(placement, graph_);
  for (const HeldBuffer* held : mirrored_) {
    if (held->written) {
      held->buffer->mirror->written_by(node);
    }
  }
  command.conclude(std::move(node));
}

}  // namespace tandem::opencl
