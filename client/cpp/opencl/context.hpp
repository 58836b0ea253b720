#pragma once

#include <vector>

#include "client/cpp/opencl/device.hpp"

namespace tandem::opencl {

/// All contexts share the process's job, so a context only says which objects may be used together.
struct Context : Object<Context, cl_context, CL_INVALID_CONTEXT> {
  using Listener = void (*)(const char* message, const void* details, std::size_t details_bytes, void* data);

  Context(DeviceList devices, std::vector<cl_context_properties> properties, Listener listener, void* listener_data);
  ~Context();

  /// Tells the program's listener, or else standard error, what went wrong.
  void notify(const client::Error& error) const;

  const DeviceList devices;
  const std::vector<cl_context_properties> properties;
  const Listener listener;
  void* const listener_data;
  DestructorCallbacks destructor_callbacks;
};

}  // namespace tandem::opencl
