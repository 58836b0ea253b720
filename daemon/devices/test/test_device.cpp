#include "daemon/devices/test/test_device.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <unordered_map>

#include "daemon/devices/cpu/cpu_device.hpp"
#include "daemon/devices/gpu/translated_arguments.hpp"
#include "daemon/devices/libraries/routine.hpp"
#include "daemon/worker/test_devices.hpp"
#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {
namespace {

struct Unmap {
  std::size_t bytes;
  void operator()(void* memory) const { munmap(memory, bytes); }
};

using Pages = std::unique_ptr<void, Unmap>;

DeviceAddress address_of(const void* memory) { return reinterpret_cast<DeviceAddress>(memory); }

kernels::Target translating_target(const v1::Device& info) {
  kernels::Target target;
  target.set_architecture(info.architecture());
  target.set_translate_addresses(true);
  return target;
}

class TestDevice final : public Device, public DeviceMemory {
 public:
  TestDevice(const v1::Device& info, Pool& pool, Compiler& compiler)
      : free_bytes_(info.memory_bytes()), cpu_(pool, compiler, translating_target(info)) {}

  DeviceMemory* own_memory() override { return this; }

  bool prepare(const KernelLaunch& launch) override { return cpu_.prepare(launch); }

  void launch(KernelLaunch launch, Completion done) override {
    // A routine that has a portable kernel runs that, as on a GPU without libraries.
    if (const std::optional<Routine> routine = routine_of(launch); routine && !is_portable(*routine)) {
      return cpu_.launch(std::move(launch), std::move(done));
    }
    const auto table = std::make_shared<std::vector<kernels::TableEntry>>(translation_table(launch.mappings));
    const kernels::TableReference reference{address_of(table->data()), table->size()};
    cpu_.launch_with_block(
        std::move(launch),
        [reference](const KernelLaunch& chosen, const kernels::AddressTranslation& layout) {
          return translated_arguments(chosen, layout, reference);
        },
        [table, done = std::move(done)](Outcome outcome) { done(std::move(outcome)); });
  }

  void copy(DeviceAddress destination, DeviceAddress source, std::size_t bytes, Completion done) override {
    cpu_.copy(destination, source, bytes, std::move(done));
  }

  void fill(DeviceAddress destination, std::size_t bytes, std::string pattern, Completion done) override {
    cpu_.fill(destination, bytes, std::move(pattern), std::move(done));
  }

  DeviceAddress allocate(std::size_t bytes) override {
    bytes = std::max<std::size_t>(bytes, 1);
    void* memory = bytes > free_bytes_
                       ? MAP_FAILED
                       : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      throw OutOfDeviceMemory(fmt::format("the test device has no room for {} more bytes", bytes));
    }
    allocations_.emplace(address_of(memory), Pages(memory, {bytes}));
    free_bytes_ -= bytes;
    return address_of(memory);
  }

  void release(DeviceAddress address) override {
    free_bytes_ += allocations_.at(address).get_deleter().bytes;
    allocations_.erase(address);
  }

  /// Remapping no bytes of a shared mapping makes a second view of its pages, at another address.
  DeviceAddress map_host(void* host, std::size_t bytes) override {
    void* view = mremap(host, 0, bytes, MREMAP_MAYMOVE);
    if (view == MAP_FAILED) {
      throw std::system_error(errno, std::generic_category(), "map host memory into the test device");
    }
    views_.insert_or_assign(host, Pages(view, {bytes}));
    return address_of(view);
  }

  void unmap_host(void* host) override { views_.erase(host); }

  void upload(DeviceAddress destination, const void* source, std::size_t bytes, Completion done) override {
    cpu_.copy(destination, address_of(source), bytes, std::move(done));
  }

  void download(void* destination, DeviceAddress source, std::size_t bytes, Completion done) override {
    cpu_.copy(address_of(destination), source, bytes, std::move(done));
  }

 private:
  std::uint64_t free_bytes_;
  std::unordered_map<DeviceAddress, Pages> allocations_;
  std::unordered_map<void*, Pages> views_;
  CpuDevice cpu_;
};

}  // namespace

void probe_test_devices(const DeviceOptions& options, ProbeResult& result) {
  for (std::uint32_t ordinal = 0; ordinal < options.test_devices(); ++ordinal) {
    ProbedDevice& probed = *result.add_devices();
    probed.set_ordinal(ordinal);
    v1::Device& info = *probed.mutable_info();
    info.set_kind(v1::DEVICE_KIND_GPU);
    info.set_name(fmt::format("Test device {}", ordinal));
    info.set_vendor("Tandem");
    info.set_driver(test_driver_name);
    info.set_driver_version(TANDEM_VERSION);
    info.set_architecture(options.cpu_architecture());
    // The limits of a small GPU.
    info.set_compute_units(8);
    info.set_clock_mhz(1000);
    info.set_memory_bytes(std::uint64_t{8} << 30);
    info.set_cache_bytes(std::uint64_t{4} << 20);
    info.set_local_memory_bytes(std::uint64_t{48} << 10);
    info.set_max_group_size(kernels::max_gpu_group_size);
    for (const std::uint32_t extent : {kernels::max_gpu_group_size, kernels::max_gpu_group_size, 64U}) {
      info.add_max_group_extent(extent);
    }
    info.set_max_argument_bytes(kernels::max_gpu_argument_bytes);
    info.set_lanes(32);
    info.set_fp64(true);
    info.set_atomic64(true);
  }
}

std::unique_ptr<Device> open_test_device(const ProbedDevice& probed, Pool& pool, Compiler& compiler) {
  return std::make_unique<TestDevice>(probed.info(), pool, compiler);
}

}  // namespace tandem::daemon
