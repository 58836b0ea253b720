#pragma once

#include <memory>
#include <vector>

#include "client/cpp/opencl/context.hpp"

namespace tandem::opencl {

struct Queue : Object<Queue, cl_command_queue, CL_INVALID_COMMAND_QUEUE> {
  Queue(Context& context, Device& device, cl_command_queue_properties flags,
        std::vector<cl_queue_properties> properties);
  /// Its commands still run.
  ~Queue();

  /// Tells the context of the first failure since the last call. Returns whether there was one, apart from user events
  /// that the program failed and their consequences.
  bool notify_of_failures() const;

  const Reference<Context> context;
  const Reference<Device> device;
  const cl_command_queue_properties flags;
  const std::vector<cl_queue_properties> properties;
  const std::shared_ptr<client::Queue> core;
};

/// The parameters that every clEnqueue call has, checked.
class Command {
 public:
  Command(cl_command_queue queue, cl_command_type type, cl_uint wait_count, const cl_event* wait_list, cl_event* event);

  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] client::Placement placement() const { return {.queue = queue_.core.get(), .after = after_}; }
  void require_context(const Context& context) const { require(&context == &*queue_.context, CL_INVALID_CONTEXT); }

  /// Takes the node that was submitted for it. Waits if it is blocking, and gives the program its event.
  void conclude(client::EventPtr node, cl_bool blocking = CL_FALSE) const;

 private:
  Queue& queue_;
  cl_command_type type_;
  std::vector<client::EventPtr> after_;
  cl_event* event_;
};

}  // namespace tandem::opencl
