#include "client/cpp/core/sharing.hpp"

#include <algorithm>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/refuse.hpp"

namespace tandem::client {
namespace {

v1::MemoryKind kind_for(bool in_place) { return in_place ? v1::MEMORY_KIND_SHARED : v1::MEMORY_KIND_MIRRORED; }

/// An OpenCL driver cannot map the host's pages at an address that kernels could use.
bool reaches_host_memory(const v1::Device& device) { return device.driver() != "opencl"; }

}  // namespace

v1::MemoryKind kind_of_shared_memory(const Job& job, const v1::Device& device) {
  const std::optional<std::string> setting = environment_variable("TANDEM_SHARED_MEMORY");
  if (setting && setting != "in-place" && setting != "mirrored") {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "TANDEM_SHARED_MEMORY is '{}', not in-place or mirrored", *setting);
  }
  const bool prefers_place = setting ? setting == "in-place" : device.kind() == v1::DEVICE_KIND_NODE;
  return kind_for(is_coherent_with(job, device) ||
                  (job.shares_memory() && prefers_place && reaches_host_memory(device)));
}

v1::MemoryKind kind_of_host_memory(const Job& job) {
  return kind_for(job.shares_memory() &&
                  std::all_of(job.node().devices().begin(), job.node().devices().end(), reaches_host_memory));
}

bool is_coherent_with(const Job& job, const v1::Device& device) {
  return job.shares_memory() && device.kind() == v1::DEVICE_KIND_CPU;
}

}  // namespace tandem::client
