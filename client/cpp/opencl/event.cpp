#include "client/cpp/opencl/event.hpp"

#include "client/cpp/opencl/host_mirror.hpp"

namespace tandem::opencl {
namespace {

cl_event create_user_event(cl_context context) { return (new Event(Context::from(context)))->handle(); }

void set_user_status(cl_event handle, cl_int status) {
  // Another thread that sees the status may release the event at once.
  Reference(Event::from(handle))->set_user_status(status);
}

void wait_for_events(cl_uint count, const cl_event* list) {
  require(count > 0 && list != nullptr, CL_INVALID_VALUE);
  const std::span handles(list, count);
  for (cl_event handle : handles) {
    require(&Event::from(handle).context() == &Event::from(handles[0]).context(), CL_INVALID_CONTEXT);
  }
  bool succeeded = true;
  for (cl_event handle : handles) {
    const Event& event = Event::from(handle);
    job().wait(*event.node());
    if (event.node()->failure()) {
      succeeded = false;
      if (event.queue()) {
        event.queue()->notify_of_failures();
      }
    }
  }
  HostMirror::write_back_all();
  require(succeeded, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

void add_callback(cl_event handle, cl_int stage, void (*callback)(cl_event, cl_int, void*), void* data) {
  Event& event = Event::from(handle);
  require(callback != nullptr && (stage == CL_SUBMITTED || stage == CL_RUNNING || stage == CL_COMPLETE),
          CL_INVALID_VALUE);
  auto call = [event = Reference(event), stage, callback, data] {
    const cl_int status = event->status();
    callback(event.handle(), status < 0 ? status : stage, data);
  };
  if (stage == CL_SUBMITTED) {
    call();
  } else {
    job().when_ended(event.node(), std::move(call));
  }
}

Answer event_info(cl_event handle, cl_event_info name) {
  const Event& event = Event::from(handle);
  switch (name) {
    case CL_EVENT_COMMAND_QUEUE:
      return Answer::of<cl_command_queue>(event.queue().handle());
    case CL_EVENT_CONTEXT:
      return Answer::of<cl_context>(event.context().handle());
    case CL_EVENT_COMMAND_TYPE:
      return Answer::of<cl_command_type>(event.type());
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
      return Answer::of<cl_int>(event.status());
    case CL_EVENT_REFERENCE_COUNT:
      return Answer::of<cl_uint>(event.references());
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

Answer profiling_info(cl_event handle, cl_profiling_info name) {
  const Event& event = Event::from(handle);
  require(event.queue() && (event.queue()->flags & CL_QUEUE_PROFILING_ENABLE) != 0 && event.status() == CL_COMPLETE,
          CL_PROFILING_INFO_NOT_AVAILABLE);
  const v1::Timing& timing = event.node()->timing();
  switch (name) {
    case CL_PROFILING_COMMAND_QUEUED:
    case CL_PROFILING_COMMAND_SUBMIT:
      return Answer::of<cl_ulong>(timing.submitted());
    case CL_PROFILING_COMMAND_START:
      return Answer::of<cl_ulong>(timing.started());
    case CL_PROFILING_COMMAND_END:
    case CL_PROFILING_COMMAND_COMPLETE:
      return Answer::of<cl_ulong>(timing.ended());
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

}  // namespace

Event::Event(Queue& queue, cl_command_type type, client::EventPtr node)
    : context_(queue.context), queue_(queue), type_(type), gate_{.opened = nullptr, .closed = std::move(node)} {}

Event::Event(Context& context) : context_(context), type_(CL_COMMAND_USER), gate_(job().gate({})) {
  ++pending_user_events_;
}

Event::~Event() {
  if (!queue_) {
    close_gate(CL_INVALID_EVENT);
  }
}

cl_int Event::status() const {
  if (!queue_ && user_status_ != CL_SUBMITTED) {
    return user_status_;
  }
  if (!node()->ended()) {
    job().flush();
    return CL_SUBMITTED;
  }
  // The program now knows that the command is over, just as after a wait.
  HostMirror::write_back_all();
  return node()->failure() ? status_of_failure(*node()->failure()) : CL_COMPLETE;
}

void Event::set_user_status(cl_int status) {
  require(!queue_, CL_INVALID_EVENT);
  require(status <= CL_COMPLETE, CL_INVALID_VALUE);
  require(close_gate(status), CL_INVALID_OPERATION);
}

bool Event::close_gate(cl_int status) {
  if (cl_int unset = CL_SUBMITTED; !user_status_.compare_exchange_strong(unset, status)) {
    return false;
  }
  job().close_gate(gate_, status == CL_COMPLETE ? "" : "a user event ended with status " + std::to_string(status));
  --pending_user_events_;
  return true;
}

cl_int status_of_failure(const client::Error& failure) {
  switch (failure.code()) {
    case v1::ERROR_CODE_HOST:
    case v1::ERROR_CODE_POISONED:
      return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    case v1::ERROR_CODE_OUT_OF_MEMORY:
      return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    default:
      return CL_OUT_OF_RESOURCES;
  }
}

void add_event_calls(cl_icd_dispatch& table) {
  table.clCreateUserEvent = entry<create_user_event>;
  table.clSetUserEventStatus = entry<set_user_status>;
  table.clRetainEvent = entry<Event::retain_handle>;
  table.clReleaseEvent = entry<Event::release_handle>;
  table.clWaitForEvents = entry<wait_for_events>;
  table.clSetEventCallback = entry<add_callback>;
  table.clGetEventInfo = entry<event_info>;
  table.clGetEventProfilingInfo = entry<profiling_info>;
}

}  // namespace tandem::opencl
