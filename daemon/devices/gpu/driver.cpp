#include "daemon/devices/gpu/driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "kernels/gpu/arguments.hpp"

namespace tandem::daemon::gpu {
namespace {

const char* meaning(int status) {
  switch (status) {
    case 1:
      return "an invalid value";
    case status::out_of_memory:
      return "out of memory";
    case 3:
      return "the driver is not initialised";
    case 9:
      return "an invalid launch configuration";
    case 34:
      return "the library is only a stub";
    case 100:
    case 101:
      return "no GPU was found, or this user may not open it";
    case 200:
    case 209:
    case 218:
    case 222:
    case 303:
      return "the driver does not accept the code";
    case 214:
      return "an uncorrectable memory error";
    case 700:
    case 717:
    case 718:
      return "an access to an illegal address";
    case 701:
      return "the group needs more registers or local memory than the GPU has";
    case 702:
      return "the driver's watchdog ended a kernel";
    case 714:
      return "a stack overflow";
    case 715:
      return "an illegal instruction";
    case 716:
      return "a misaligned access";
    case 719:
      return "a kernel trapped or failed to launch";
    case 803:
      return "the library does not match the kernel's driver";
    default:
      return "the driver failed";
  }
}

}  // namespace

void* open_library(const std::string& library) {
  // The vendor's runtime brings an LLVM of its own, whose symbols must meet no other's.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle != nullptr) {
    return handle;
  }
  // The message begins with the name of the file at fault, which may be one that the library needs.
  const std::string reason = dlerror();
  if (reason.starts_with(library + ": cannot open shared object file: No such file")) {
    throw LibraryAbsent(reason);
  }
  throw std::runtime_error(reason);
}

std::string explain(int status) { return fmt::format("{} (driver error {})", meaning(status), status); }

DriverError::DriverError(int status, std::string_view action)
    : std::runtime_error(fmt::format("could not {}: {}", action, explain(status))), status_(status) {}

Driver& Driver::load(std::string_view kind, const std::string& library) {
  static std::mutex mutex;
  // Never destroyed: devices may still be at work when the process exits.
  static auto& loaded = *new std::map<std::string, std::unique_ptr<Driver>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Driver>& driver = loaded[library];
  if (!driver) {
    driver = (kind == "hip" ? bind_hip : bind_cuda)(open_library(library));
  }
  return *driver;
}

Driver::Driver(void* library, bool hip, const Attributes& attributes) : library_(library), attributes_(attributes) {
#define TANDEM_BIND(member, hip_name, cuda_name, ...) require(calls_.member, hip ? #hip_name : #cuda_name);
  TANDEM_GPU_ENTRY_POINTS(TANDEM_BIND)
#undef TANDEM_BIND
  check(calls_.initialise(0), "initialise the driver");
  check(calls_.get_version(&version_), "get the driver's version");
}

void* Driver::symbol(const char* name, bool required) const {
  void* address = dlsym(library_, name);
  if (address == nullptr && required) {
    throw std::runtime_error(fmt::format("the library has no function {}", name));
  }
  return address;
}

int Driver::device_handle(int ordinal) const {
  int handle = 0;
  check(calls_.get_device(&handle, ordinal), "find the GPU");
  return handle;
}

int Driver::attribute(int number, int ordinal) const {
  int value = 0;
  check(calls_.get_attribute(&value, number, device_handle(ordinal)), "query the GPU");
  return value;
}

v1::Device Driver::describe(int ordinal) const {
  std::array<char, 256> name{};
  std::size_t memory_bytes = 0;
  check(calls_.get_name(name.data(), name.size() - 1, device_handle(ordinal)), "get the GPU's name");
  check(calls_.get_memory(&memory_bytes, device_handle(ordinal)), "get the size of the GPU's memory");
  const auto group_limit = [&](int number) {
    return std::min<std::uint32_t>(attribute(number, ordinal), kernels::max_gpu_group_size);
  };

  v1::Device device;
  device.set_kind(v1::DEVICE_KIND_GPU);
  identify(ordinal, device);
  // HIP has no name for a card that libdrm's list lacks.
  device.set_name(name[0] != '\0' ? name.data() : fmt::format("{} {}", device.vendor(), device.architecture()));
  device.set_compute_units(attribute(attributes_.compute_units, ordinal));
  device.set_clock_mhz(attribute(attributes_.clock_khz, ordinal) / 1000);
  device.set_memory_bytes(memory_bytes);
  device.set_cache_bytes(attribute(attributes_.cache_bytes, ordinal));
  device.set_local_memory_bytes(attribute(attributes_.local_memory_bytes, ordinal));
  device.set_max_group_size(group_limit(attributes_.max_group_size));
  for (int dimension = 0; dimension < 3; ++dimension) {
    device.add_max_group_extent(group_limit(attributes_.max_group_extent_x + dimension));
  }
  device.set_max_argument_bytes(kernels::max_gpu_argument_bytes);
  device.set_lanes(attribute(attributes_.lanes, ordinal));
  device.set_fp64(true);
  device.set_atomic64(true);
  return device;
}

std::string Driver::pci_address(int ordinal) const {
  std::array<char, 32> text{};
  check(calls_.get_pci_address(text.data(), text.size() - 1, device_handle(ordinal)), "get the GPU's PCI address");
  std::ranges::transform(text, text.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  return text.data();
}

int Driver::ordinal_at(const std::string& address) const {
  int count = 0;
  check(calls_.count_devices(&count), "count the GPUs");
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (pci_address(ordinal) == address) {
      return ordinal;
    }
  }
  throw std::runtime_error(fmt::format("the driver shows no GPU at {}", address));
}

void Driver::register_host(void* host, std::size_t bytes) {
  constexpr unsigned portable_and_mapped = 0x1 | 0x2;
  const std::lock_guard lock(mutex_);
  if (!registrations_.contains(host)) {
    check(calls_.register_host(host, bytes, portable_and_mapped), "map host memory into the GPU");
  }
  ++registrations_[host];
}

void Driver::unregister_host(void* host) {
  const std::lock_guard lock(mutex_);
  if (--registrations_.at(host) == 0) {
    registrations_.erase(host);
    // This fails only once the GPU has, which its operations report.
    calls_.unregister_host(host);
  }
}

}  // namespace tandem::daemon::gpu
