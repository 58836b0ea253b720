// Queues, and the commands that only order others.
#include "client/cpp/opencl/queue.hpp"

#include <algorithm>

#include "client/cpp/opencl/event.hpp"
#include "client/cpp/opencl/host_mirror.hpp"
#include "wire/opencl_c.hpp"

namespace tandem::opencl {
namespace {

constexpr cl_command_queue_properties host_flags = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
constexpr cl_command_queue_properties device_flags = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

cl_command_queue make_queue(cl_context owner, cl_device_id device, cl_command_queue_properties flags,
                            const cl_queue_properties* list) {
  Context& context = Context::from(owner);
  std::ignore = context.devices.index_of(device);
  bool has_size = false;
  auto properties = read_properties(list, CL_INVALID_VALUE, [&](cl_queue_properties name, cl_queue_properties value) {
    require(name == CL_QUEUE_PROPERTIES || name == CL_QUEUE_SIZE, CL_INVALID_VALUE);
    has_size = has_size || name == CL_QUEUE_SIZE;
    flags = name == CL_QUEUE_PROPERTIES ? value : flags;
  });
  require((flags & ~(host_flags | device_flags)) == 0, CL_INVALID_VALUE);
  if ((flags & device_flags) != 0) {
    context.notify({v1::ERROR_CODE_UNSUPPORTED, std::string(wire::no_device_enqueue)});
    throw Refusal(CL_INVALID_QUEUE_PROPERTIES);
  }
  require(!has_size, CL_INVALID_VALUE);
  return (new Queue(context, Device::from(device), flags, std::move(properties)))->handle();
}

cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags) {
  return make_queue(context, device, flags, nullptr);
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties* list) {
  return make_queue(context, device, 0, list);
}

Answer queue_info(cl_command_queue handle, cl_command_queue_info name) {
  const Queue& queue = Queue::from(handle);
  switch (name) {
    case CL_QUEUE_CONTEXT:
      return Answer::of<cl_context>(queue.context.handle());
    case CL_QUEUE_DEVICE:
      return Answer::of<cl_device_id>(queue.device.handle());
    case CL_QUEUE_REFERENCE_COUNT:
      return Answer::of<cl_uint>(queue.references());
    case CL_QUEUE_PROPERTIES:
      return Answer::of<cl_command_queue_properties>(queue.flags);
    case CL_QUEUE_PROPERTIES_ARRAY:
      return Answer::list(queue.properties);
    case CL_QUEUE_DEVICE_DEFAULT:
      return Answer::of<cl_command_queue>(nullptr);
    case CL_QUEUE_SIZE:
      throw Refusal(CL_INVALID_COMMAND_QUEUE);
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

void flush(cl_command_queue handle) {
  Queue::from(handle);
  job().flush();
}

void finish(cl_command_queue handle) {
  const Queue& queue = Queue::from(handle);
  job().wait(*queue.core);
  HostMirror::write_back_all();
  require(!queue.notify_of_failures(), CL_OUT_OF_RESOURCES);
}

/// With no events to wait for, it waits for all that is in the queue.
template <cl_command_type type>
void enqueue_join(cl_command_queue queue, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, type, wait_count, wait_list, event);
  client::Placement placement = command.placement();
  placement.behind_queue = wait_count == 0;
  placement.holds_queue = type == CL_COMMAND_BARRIER;
  command.conclude(job().marker(placement));
}

void enqueue_marker(cl_command_queue queue, cl_event* event) {
  Queue::from(queue);
  require(event != nullptr, CL_INVALID_VALUE);
  enqueue_join<CL_COMMAND_MARKER>(queue, 0, nullptr, event);
}

void enqueue_barrier(cl_command_queue queue) { enqueue_join<CL_COMMAND_BARRIER>(queue, 0, nullptr, nullptr); }

void enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event* events) {
  Queue::from(queue);
  require(count > 0 && events != nullptr, CL_INVALID_VALUE);
  require(std::all_of(events, events + count, Event::is_valid), CL_INVALID_EVENT);
  enqueue_join<CL_COMMAND_BARRIER>(queue, count, events, nullptr);
}

}  // namespace

Queue::Queue(Context& context, Device& device, cl_command_queue_properties flags,
             std::vector<cl_queue_properties> properties)
    : context(context),
      device(device),
      flags(flags),
      properties(std::move(properties)),
      core(job().make_queue({.device = device.listed.index(),
                             .in_order = (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
                             .timed = (flags & CL_QUEUE_PROFILING_ENABLE) != 0,
                             .units = device.own_units()})) {}

Queue::~Queue() {
  job().flush();
  notify_of_failures();
}

bool Queue::notify_of_failures() const {
  for (const client::EventPtr& node : job().take_failures(*core)) {
    if (status_of_failure(*node->failure()) != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
      context->notify(*node->failure());
      return true;
    }
  }
  return false;
}

Command::Command(cl_command_queue queue, cl_command_type type, cl_uint wait_count, const cl_event* wait_list,
                 cl_event* event)
    : queue_(Queue::from(queue)), type_(type), event_(event) {
  require((wait_count == 0) == (wait_list == nullptr), CL_INVALID_EVENT_WAIT_LIST);
  after_.reserve(wait_count);
  for (cl_event handle : std::span(wait_list, wait_count)) {
    require(Event::is_valid(handle), CL_INVALID_EVENT_WAIT_LIST);
    const Event& earlier = Event::from(handle);
    require_context(earlier.context());
    after_.push_back(earlier.node());
  }
}

void Command::conclude(client::EventPtr node, cl_bool blocking) const {
  if (blocking != CL_FALSE) {
    job().wait(*node);
    HostMirror::write_back_all();
    if (!queue_.notify_of_failures() && node->failure()) {
      queue_.context->notify(*node->failure());
    }
    if (node->failure()) {
      throw Refusal(status_of_failure(*node->failure()));
    }
  }
  if (event_ != nullptr) {
    *event_ = (new Event(queue_, type_, std::move(node)))->handle();
  }
}

void add_queue_calls(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = entry<create_queue>;
  table.clCreateCommandQueueWithProperties = entry<create_queue_with_properties>;
  table.clRetainCommandQueue = entry<Queue::retain_handle>;
  table.clReleaseCommandQueue = entry<Queue::release_handle>;
  table.clGetCommandQueueInfo = entry<queue_info>;
  table.clFlush = entry<flush>;
  table.clFinish = entry<finish>;
  table.clEnqueueMarkerWithWaitList = entry<enqueue_join<CL_COMMAND_MARKER>>;
  table.clEnqueueBarrierWithWaitList = entry<enqueue_join<CL_COMMAND_BARRIER>>;
  table.clEnqueueMarker = entry<enqueue_marker>;
  table.clEnqueueBarrier = entry<enqueue_barrier>;
  table.clEnqueueWaitForEvents = entry<enqueue_wait>;
}

}  // namespace tandem::opencl
