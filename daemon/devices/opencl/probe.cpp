#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "daemon/devices/gpu/driver.hpp"
#include "daemon/devices/gpu/sensors.hpp"
#include "daemon/devices/opencl/opencl_device.hpp"
#include "daemon/devices/opencl/vendor_driver.hpp"
#include "daemon/worker/worker.pb.h"
#include "kernels/gpu/arguments.hpp"

namespace tandem::daemon {
namespace {

using opencl::is_cpu;
using opencl::property;
using opencl::text_property;

/// A CPU device would claim the memory that the host needs.
constexpr std::uint64_t most_memory_of_a_cpu = std::uint64_t{2} << 30;

v1::Device describe(cl_device_id device) {
  const auto group_limit = [](std::size_t limit) { return std::min<std::size_t>(limit, kernels::max_gpu_group_size); };
  v1::Device info;
  info.set_kind(v1::DEVICE_KIND_GPU);
  info.set_name(text_property(device, CL_DEVICE_NAME));
  info.set_vendor(text_property(device, CL_DEVICE_VENDOR));
  info.set_vendor_id(property<cl_uint>(device, CL_DEVICE_VENDOR_ID));
  info.set_driver(opencl_driver_name);
  info.set_driver_version(text_property(device, CL_DRIVER_VERSION));
  info.set_architecture("spirv64");
  info.set_compute_units(property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS));
  info.set_clock_mhz(property<cl_uint>(device, CL_DEVICE_MAX_CLOCK_FREQUENCY));
  info.set_memory_bytes(std::min(property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
                                 is_cpu(device) ? most_memory_of_a_cpu : UINT64_MAX));
  info.set_cache_bytes(property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE));
  info.set_local_memory_bytes(property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE));
  info.set_max_group_size(group_limit(property<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE)));
  for (const std::size_t extent : property<std::array<std::size_t, 3>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)) {
    info.add_max_group_extent(group_limit(extent));
  }
  info.set_max_argument_bytes(kernels::max_gpu_argument_bytes);
  info.set_lanes(
      std::max<std::size_t>(property<std::size_t>(device, CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE), 32));
  const std::string extensions = text_property(device, CL_DEVICE_EXTENSIONS);
  info.set_fp64(extensions.find("cl_khr_fp64") != std::string::npos);
  info.set_atomic64(extensions.find("cl_khr_int64_extended_atomics") != std::string::npos);
  return info;
}

/// Empty if Tandem can use it.
std::string_view obstacle(cl_device_id device) {
  if (text_property(device, CL_DEVICE_IL_VERSION).find("SPIR-V") == std::string::npos) {
    return "its driver takes no SPIR-V";
  }
  return property<cl_uint>(device, CL_DEVICE_ADDRESS_BITS) != 64 ? "its addresses are not 64 bits wide" : "";
}

/// Where either address is unknown, another library's GPU of the same vendor is taken to be the same one.
bool are_one(const ProbedDevice& one, const ProbedDevice& other) {
  if (!one.pci_address().empty() && !other.pci_address().empty()) {
    return one.pci_address() == other.pci_address();
  }
  const bool same_entry = one.library() == other.library() && one.ordinal() == other.ordinal();
  return same_entry || (one.library() != other.library() && other.info().kind() == v1::DEVICE_KIND_GPU &&
                        one.info().vendor_id() == other.info().vendor_id());
}

void probe_library(const std::string& library, bool with_cpus, ProbeResult& result) {
  const std::vector<cl_device_id> devices = opencl::devices_of(library);
  for (std::uint32_t ordinal = 0; ordinal < devices.size(); ++ordinal) {
    cl_device_id device = devices[ordinal];
    ProbedDevice probed;
    *probed.mutable_info() = describe(device);
    probed.set_library(library);
    probed.set_ordinal(ordinal);
    probed.set_pci_address(is_cpu(device) ? "" : opencl::pci_address_of(device));
    probed.set_drives_display(!probed.pci_address().empty() &&
                              gpu::drives_display(gpu::sysfs_folder(probed.pci_address())));
    const auto is_listed = [&](const ProbedDevice& listed) { return are_one(probed, listed); };
    if ((is_cpu(device) && !with_cpus) || std::ranges::any_of(result.devices(), is_listed)) {
      continue;
    }
    if (const std::string_view reason = obstacle(device); !reason.empty()) {
      result.add_notes(fmt::format("{}: {} is left out: {}", library, probed.info().name(), reason));
    } else {
      *result.add_devices() = std::move(probed);
    }
  }
}

}  // namespace

void probe_opencl_devices(const DeviceOptions& options, ProbeResult& result) {
  for (const std::string& library : options.opencl_libraries()) {
    try {
      probe_library(library, options.opencl_cpus(), result);
    } catch (const gpu::LibraryAbsent&) {
      continue;
    } catch (const std::runtime_error& error) {
      result.add_notes(fmt::format("{}: {}", library, error.what()));
    }
  }
}

}  // namespace tandem::daemon
