#include <fmt/core.h>

#include "daemon/devices/gpu/driver.hpp"
#include "daemon/devices/gpu/gpu.hpp"
#include "daemon/devices/gpu/sensors.hpp"
#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {
namespace {

/// False if the library is absent or unusable.
bool probe_library(std::string_view kind, const std::string& library, ProbeResult& result) {
  int count = 0;
  const gpu::Driver* driver = nullptr;
  try {
    driver = &gpu::Driver::load(kind, library);
    gpu::check((*driver)->count_devices(&count), "count the GPUs");
  } catch (const gpu::LibraryAbsent&) {
    return false;
  } catch (const std::runtime_error& error) {
    result.add_notes(fmt::format("{}: {}", library, error.what()));
    return false;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      v1::Device info = driver->describe(ordinal);
      const std::string address = driver->pci_address(ordinal);
      ProbedDevice& probed = *result.add_devices();
      probed.set_pci_address(address);
      probed.set_drives_display(gpu::drives_display(gpu::sysfs_folder(address)));
      *probed.mutable_info() = std::move(info);
      probed.set_library(library);
      probed.set_ordinal(ordinal);
    } catch (const std::runtime_error& error) {
      result.add_notes(fmt::format("{}: GPU {} is left out: {}", library, ordinal, error.what()));
    }
  }
  return true;
}

}  // namespace

void probe_gpus(const DeviceOptions& options, ProbeResult& result) {
  const auto probe_first = [&](std::string_view kind, const auto& libraries) {
    for (const std::string& library : libraries) {
      if (probe_library(kind, library, result)) {
        return;
      }
    }
  };
  probe_first("hip", options.hip_libraries());
  probe_first("cuda", options.cuda_libraries());
}

}  // namespace tandem::daemon
