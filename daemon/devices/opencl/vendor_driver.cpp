#include "daemon/devices/opencl/vendor_driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "daemon/devices/gpu/driver.hpp"

namespace tandem::daemon::opencl {
namespace {

constexpr const char* own_driver = "this is Tandem's own driver";

/// Calls a function that fills a list, once for its length and once for its content.
template <typename Element, typename Get>
std::vector<Element> list_from(Get get) {
  cl_uint count = 0;
  std::vector<Element> list(get(0, nullptr, &count) == CL_SUCCESS ? count : 0);
  if (!list.empty()) {
    check(get(count, list.data(), nullptr), "list the driver's devices");
  }
  return list;
}

void refuse_if_no_vendors(const std::filesystem::path& library) {
  const std::string name = std::filesystem::weakly_canonical(library).filename();
  if (name.starts_with("libtandem-opencl")) {
    throw std::runtime_error(own_driver);
  }
  if (name.starts_with("libOpenCL.")) {
    throw std::runtime_error("this is the loader of all drivers; name a vendor's library, as its .icd file does");
  }
}

}  // namespace

std::vector<cl_device_id> devices_of(const std::string& library) {
  refuse_if_no_vendors(library);
  // Rusticl shows no device, and no doubles, unless it is asked to.
  setenv("RUSTICL_ENABLE", "radeonsi,llvmpipe", 0);
  setenv("RUSTICL_FEATURES", "fp64", 0);
  void* handle = gpu::open_library(library);
  const auto look_up = reinterpret_cast<void* (*)(const char*)>(dlsym(handle, "clGetExtensionFunctionAddress"));
  const auto get_platforms =
      reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(look_up != nullptr ? look_up("clIcdGetPlatformIDsKHR") : nullptr);
  if (get_platforms == nullptr) {
    throw std::runtime_error("the library is no OpenCL driver");
  }
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : list_from<cl_platform_id>(get_platforms)) {
    // A copy under another name. It opens no job until it is asked for devices.
    std::array<char, 256> name{};
    api(platform).clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size() - 1, name.data(), nullptr);
    if (std::string_view(name.data()) == "Tandem") {
      throw std::runtime_error(own_driver);
    }
    const auto own = list_from<cl_device_id>([&](cl_uint room, cl_device_id* list, cl_uint* count) {
      return api(platform).clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, list, count);
    });
    devices.insert(devices.end(), own.begin(), own.end());
  }
  return devices;
}

void check(cl_int status, std::string_view action) {
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_INVALID_BUFFER_SIZE) {
    throw OutOfDeviceMemory(fmt::format("could not {}: the GPU has no room (OpenCL error {})", action, status));
  }
  if (status != CL_SUCCESS) {
    throw std::runtime_error(fmt::format("could not {}: the driver gave OpenCL error {}", action, status));
  }
}

std::string text_property(cl_device_id device, cl_device_info name) {
  std::size_t bytes = 0;
  api(device).clGetDeviceInfo(device, name, 0, nullptr, &bytes);
  std::vector<char> text(bytes + 1);
  api(device).clGetDeviceInfo(device, name, bytes, text.data(), nullptr);
  return text.data();
}

std::string pci_address_of(cl_device_id device) {
  cl_device_pci_bus_info_khr place{};
  if (api(device).clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof place, &place, nullptr) != CL_SUCCESS) {
    return {};
  }
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", place.pci_domain, place.pci_bus, place.pci_device,
                     place.pci_function);
}

}  // namespace tandem::daemon::opencl
