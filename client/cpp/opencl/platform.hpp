#pragma once

#include <string>
#include <vector>

#include "client/cpp/core/job.hpp"
#include "client/cpp/opencl/object.hpp"

namespace tandem::opencl {

inline constexpr const char* version_text = "OpenCL 3.0 Tandem " TANDEM_VERSION;
inline constexpr cl_version version_number = CL_MAKE_VERSION(3, 0, 0);

class Platform : public Object<Platform, cl_platform_id, CL_INVALID_PLATFORM> {};

Platform& platform();

/// The process's job, which is open once there is a device. Throws client::Error with the reason if it cannot be.
client::Job& job();

/// Which of `choices` an environment variable has. The first is the default, also, with a report, for other text.
std::size_t read_setting(const char* variable, const std::vector<std::string_view>& choices);

cl_name_version name_version(std::string_view name, cl_version version);
/// With spaces between.
std::string joined_names(const std::vector<cl_name_version>& entries);
/// Those that concern the API alone, which every device has.
std::vector<cl_name_version> platform_extensions();

}  // namespace tandem::opencl
