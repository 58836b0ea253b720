#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "client/cpp/opencl/context.hpp"

namespace tandem::opencl {

/// What a program is on one device. Devices that are built together share the server's program.
struct Build {
  [[nodiscard]] bool is_executable() const {
    return status == CL_BUILD_SUCCESS && type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
  }
  /// What the latest build made, or else what the program was created with.
  [[nodiscard]] std::string_view binary() const;

  cl_build_status status = CL_BUILD_NONE;
  cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
  std::string options;
  std::string log;
  std::shared_ptr<const std::string> given_binary;
  /// Set if the latest build succeeded.
  std::shared_ptr<client::Program> core;
};

/// Thread-safe.
class Program : public Object<Program, cl_program, CL_INVALID_PROGRAM> {
 public:
  /// Completes the request for one device.
  using Describe = std::function<void(cl_device_id, v1::ProgramSource&)>;

  Program(Context& context, DeviceList devices, v1::ProgramFormat format, std::string content);

  /// One for each device. A sub-device that has none of its own has its parent's.
  [[nodiscard]] std::vector<Build> builds() const;
  void give_binary(cl_device_id device, std::string_view binary, cl_program_binary_type type);
  void set_constant(cl_uint id, std::string_view value);

  enum class Outcome { succeeded, failed, invalid_options };
  /// Waits. Refuses while the program has kernels, or another thread is building it.
  Outcome build(const DeviceList& targets, const char* options, v1::Product product, const Describe& describe);

  /// For a kernel, which must later call `detach_kernel`. Refuses if no device has an executable.
  std::vector<Build> attach_kernel();
  void detach_kernel();

  const Reference<Context> context;
  const DeviceList devices;
  const v1::ProgramFormat format;
  /// The source or the SPIR-V module.
  const std::string content;

 private:
  v1::ProgramSource begin_build(const DeviceList& targets, const char* options);
  // These need the lock.
  [[nodiscard]] const Build& build_in_effect(std::size_t index) const;
  [[nodiscard]] std::vector<Build> builds_in_effect() const;

  mutable std::mutex mutex_;
  std::vector<Build> builds_;
  std::map<cl_uint, std::string> constants_;
  std::size_t kernels_ = 0;
};

cl_program_binary_type binary_type_of(v1::Product product);

/// The kernels of the first executable among the builds. Refuses if there is none.
std::vector<std::string> kernel_names(const std::vector<Build>& builds);

}  // namespace tandem::opencl
