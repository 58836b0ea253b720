// The platform, and the functions by which the loader finds it.
#include "client/cpp/opencl/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/opencl/command_buffer.hpp"

namespace tandem::opencl {
namespace {

void get_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  require(platforms != nullptr ? room > 0 : count != nullptr, CL_INVALID_VALUE);
  give_handles(std::array{platform().handle()}, room, platforms, count);
}

Answer platform_info(cl_platform_id handle, cl_platform_info name) {
  require(handle == nullptr || Platform::is_valid(handle), CL_INVALID_PLATFORM);
  switch (name) {
    case CL_PLATFORM_PROFILE:
      return Answer::text("FULL_PROFILE");
    case CL_PLATFORM_VERSION:
      return Answer::text(version_text);
    case CL_PLATFORM_NUMERIC_VERSION:
      return Answer::of<cl_version>(version_number);
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VENDOR:
    case CL_PLATFORM_ICD_SUFFIX_KHR:
      return Answer::text("Tandem");
    case CL_PLATFORM_EXTENSIONS:
      return Answer::text(joined_names(platform_extensions()));
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
      return Answer::list(platform_extensions());
    case CL_PLATFORM_HOST_TIMER_RESOLUTION:
      return Answer::of<cl_ulong>(0);
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

void* find_function(const char* wanted) noexcept {
  if (wanted == nullptr) {
    return nullptr;
  }
  const cl_icd_dispatch& table = dispatch_table();
  const std::array<std::pair<std::string_view, void*>, 4> functions{{
      {"clIcdGetPlatformIDsKHR", reinterpret_cast<void*>(table.clGetPlatformIDs)},
      {"clGetPlatformInfo", reinterpret_cast<void*>(table.clGetPlatformInfo)},
      {"clCreateCommandQueueWithPropertiesKHR", reinterpret_cast<void*>(table.clCreateCommandQueueWithProperties)},
      {"clCreateProgramWithILKHR", reinterpret_cast<void*>(table.clCreateProgramWithIL)},
  }};
  for (const auto& [name, function] : functions) {
    if (name == wanted) {
      return function;
    }
  }
  return find_command_buffer_call(wanted);
}

}  // namespace

Platform& platform() {
  static Platform only;
  return only;
}

client::Job& job() {
  static client::Job& shared = *client::Job::shared();
  return shared;
}

std::size_t read_setting(const char* variable, const std::vector<std::string_view>& choices) {
  const std::string text = client::environment_variable(variable).value_or(std::string(choices.front()));
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end()) {
    report(fmt::format("{} is not one of {}, so it is taken as {}", variable, fmt::join(choices, ", "), choices[0]));
    return 0;
  }
  return found - choices.begin();
}

cl_name_version name_version(std::string_view name, cl_version version) {
  cl_name_version entry{.version = version, .name = {}};
  name.copy(entry.name, sizeof entry.name - 1);
  return entry;
}

std::string joined_names(const std::vector<cl_name_version>& entries) {
  std::string text;
  for (const cl_name_version& entry : entries) {
    text.append(text.empty() ? "" : " ").append(entry.name);
  }
  return text;
}

std::vector<cl_name_version> platform_extensions() {
  std::vector extensions{name_version("cl_khr_command_buffer", command_buffer_version)};
  for (const char* name : {"cl_khr_create_command_queue", "cl_khr_extended_versioning", "cl_khr_icd"}) {
    extensions.push_back(name_version(name, CL_MAKE_VERSION(1, 0, 0)));
  }
  return extensions;
}

void add_platform_calls(cl_icd_dispatch& table) {
  table.clGetPlatformIDs = entry<get_platforms>;
  table.clGetPlatformInfo = entry<platform_info>;
  table.clGetExtensionFunctionAddress = find_function;
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id handle, const char* name) {
    return Platform::is_valid(handle) ? find_function(name) : nullptr;
  };
  // The compiler is the server's.
  table.clUnloadCompiler = [] { return CL_SUCCESS; };
  table.clUnloadPlatformCompiler = [](cl_platform_id handle) {
    return Platform::is_valid(handle) ? CL_SUCCESS : CL_INVALID_PLATFORM;
  };
}

}  // namespace tandem::opencl

using tandem::opencl::dispatch_table;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  return dispatch_table().clGetPlatformIDs(room, platforms, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void* value, size_t* size) {
  return dispatch_table().clGetPlatformInfo(platform, name, room, value, size);
}

void* clGetExtensionFunctionAddress(const char* name) { return dispatch_table().clGetExtensionFunctionAddress(name); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
