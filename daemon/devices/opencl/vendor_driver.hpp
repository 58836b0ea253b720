// A vendor's OpenCL library, called directly. The system's loader would load every driver, Tandem's own among them.
#pragma once

#include <CL/cl_icd.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::daemon::opencl {

/// Every object of a driver starts with the address of its functions.
inline const cl_icd_dispatch& api(const void* object) { return **static_cast<const cl_icd_dispatch* const*>(object); }

/// All the devices of a library, which stays loaded. Throws gpu::LibraryAbsent if there is no such file, and another
/// exception if it is no vendor's driver.
std::vector<cl_device_id> devices_of(const std::string& library);

/// `action` completes "could not ...". Throws OutOfDeviceMemory or std::runtime_error.
void check(cl_int status, std::string_view action);

/// Zero or empty if the driver does not tell.
template <typename Value>
Value property(cl_device_id device, cl_device_info name) {
  Value value{};
  return api(device).clGetDeviceInfo(device, name, sizeof value, &value, nullptr) == CL_SUCCESS ? value : Value{};
}
std::string text_property(cl_device_id device, cl_device_info name);

inline bool is_cpu(cl_device_id device) {
  return (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
}

/// Empty if the driver does not tell.
std::string pci_address_of(cl_device_id device);

template <typename Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Calls one of the functions that return an object and take a place for the status last.
template <typename Create, typename Handle, typename... Arguments>
Shared<Handle> make(std::string_view action, Create create, cl_int (*release)(Handle), Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Handle handle = create(arguments..., &status);
  check(status, action);
  return {handle, release};
}

}  // namespace tandem::daemon::opencl
