#include "daemon/devices/cpu/cpu_code.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace tandem::daemon {
namespace {

/// dlopen takes a path that it has seen for the library that it loaded then, and descriptors' numbers recur. Keeping
/// them open would use one up for each variant, so each path spells a serial number in steps that lead nowhere.
std::string fresh_path(int descriptor) {
  static std::atomic<std::uint64_t> serial{0};
  std::string path = "/proc/self/fd/";
  for (std::uint64_t digits = ++serial; digits != 0; digits /= 2) {
    path += digits % 2 != 0 ? "./" : "/";
  }
  return path + std::to_string(descriptor);
}

}  // namespace

CpuCode::CpuCode(const kernels::MachineCode& code)
    : scratch_bytes(code.scratch_bytes()), translation(code.translation()) {
  if (scratch_bytes > most_scratch_bytes) {
    throw std::runtime_error(fmt::format(
        "the work-items that run together need {} bytes of private memory, and the CPU's limit is {} MiB: use smaller "
        "private arrays or, if the kernel has barriers, smaller groups",
        scratch_bytes, most_scratch_bytes >> 20));
  }
  for (int dimension = 0; dimension < std::min(code.tile_size(), 3); ++dimension) {
    tile[dimension] = std::max(code.tile(dimension), 1U);
  }

  const std::string& binary = code.binary();
  const support::Descriptor file = support::sealed_memory("tandem-kernel", binary.size());
  for (std::size_t done = 0; done < binary.size();) {
    done +=
        support::check_errno(write(file.get(), &binary[done], binary.size() - done), "cannot store a kernel's code");
  }
  library_ = dlopen(fresh_path(file.get()).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) {
    throw std::runtime_error(fmt::format("cannot load the kernel's code: {}", dlerror()));
  }
  entry = reinterpret_cast<kernels::CpuEntry>(dlsym(library_, kernels::entry_name));
  if (entry == nullptr) {
    dlclose(library_);
    throw std::runtime_error("the kernel's code has no entry point");
  }
}

CpuCode::~CpuCode() { dlclose(library_); }

}  // namespace tandem::daemon
