#include "client/cpp/opencl/context.hpp"

namespace tandem::opencl {
namespace {

std::vector<cl_context_properties> read_context_properties(const cl_context_properties* list) {
  return read_properties(list, CL_INVALID_PROPERTY, [](cl_context_properties name, cl_context_properties value) {
    if (name == CL_CONTEXT_PLATFORM) {
      require(reinterpret_cast<cl_platform_id>(value) == platform().handle(), CL_INVALID_PLATFORM);
    } else {
      require(name == CL_CONTEXT_INTEROP_USER_SYNC && (value == CL_TRUE || value == CL_FALSE), CL_INVALID_PROPERTY);
    }
  });
}

cl_context create_context(const cl_context_properties* list, cl_uint count, const cl_device_id* devices,
                          Context::Listener listener, void* data) {
  std::vector<cl_context_properties> properties = read_context_properties(list);
  require(count > 0 && devices != nullptr && (listener != nullptr || data == nullptr), CL_INVALID_VALUE);
  return (new Context(DeviceList({devices, count}), std::move(properties), listener, data))->handle();
}

cl_context create_context_from_type(const cl_context_properties* list, cl_device_type type, Context::Listener listener,
                                    void* data) {
  const std::vector<cl_device_id> devices = devices_of_type(type);
  return create_context(list, devices.size(), devices.data(), listener, data);
}

Answer context_info(cl_context handle, cl_context_info name) {
  const Context& context = Context::from(handle);
  switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT:
      return Answer::of<cl_uint>(context.references());
    case CL_CONTEXT_NUM_DEVICES:
      return Answer::of<cl_uint>(context.devices.size());
    case CL_CONTEXT_DEVICES:
      return Answer::list(context.devices.handles());
    case CL_CONTEXT_PROPERTIES:
      return Answer::list(context.properties);
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

void add_context_callback(cl_context handle, void (*callback)(cl_context, void*), void* data) {
  Context::from(handle).destructor_callbacks.add(callback, handle, data);
}

}  // namespace

Context::Context(DeviceList devices, std::vector<cl_context_properties> properties, Listener listener,
                 void* listener_data)
    : devices(std::move(devices)),
      properties(std::move(properties)),
      listener(listener),
      listener_data(listener_data) {}

Context::~Context() {
  if (const auto callbacks = destructor_callbacks.take()) {
    callbacks();
  }
}

void Context::notify(const client::Error& error) const {
  if (listener != nullptr) {
    listener(error.what(), nullptr, 0, listener_data);
  } else {
    report(error.what());
  }
}

void add_context_calls(cl_icd_dispatch& table) {
  table.clCreateContext = entry<create_context>;
  table.clCreateContextFromType = entry<create_context_from_type>;
  table.clRetainContext = entry<Context::retain_handle>;
  table.clReleaseContext = entry<Context::release_handle>;
  table.clGetContextInfo = entry<context_info>;
  table.clSetContextDestructorCallback = entry<add_context_callback>;
}

}  // namespace tandem::opencl
