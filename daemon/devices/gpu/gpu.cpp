#include "daemon/devices/gpu/gpu.hpp"

#include "daemon/devices/gpu/fill.hpp"
#include "daemon/devices/gpu/kernel_runner.hpp"
#include "daemon/devices/gpu/library_runner.hpp"
#include "daemon/devices/gpu/memory_pool.hpp"
#include "daemon/devices/gpu/staging.hpp"
#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {
namespace gpu {
namespace {

/// The parts of a card that is split into several GPUs share its address, so the probe's number goes first.
int ordinal_of(const Driver& driver, const ProbedDevice& probed) {
  int count = 0;
  check(driver->count_devices(&count), "count the GPUs");
  const int ordinal = static_cast<int>(probed.ordinal());
  return ordinal < count && driver.pci_address(ordinal) == probed.pci_address()
             ? ordinal
             : driver.ordinal_at(probed.pci_address());
}

class Gpu final : public Device, public DeviceMemory, public ChainRunner {
 public:
  Gpu(Driver& driver, const ProbedDevice& probed, Compiler& compiler)
      : info_(probed.info()),
        context_(std::make_shared<Context>(driver, ordinal_of(driver, probed))),
        memory_(*context_, info_.memory_bytes()),
        streams_(*context_, [this] { memory_.free_excess(); }),
        staging_(*context_, streams_),
        libraries_(info_, *context_, memory_, streams_),
        kernels_(info_, context_, memory_, streams_, compiler) {}

  DeviceMemory* own_memory() override { return this; }
  ChainRunner* chain_runner() override { return this; }

  bool prepare(const KernelLaunch& launch) override { return libraries_.accept(launch) || kernels_.prepare(launch); }

  void launch(KernelLaunch launch, Completion done) override {
    if (const std::optional<Routine> routine = libraries_.accept(launch)) {
      return libraries_.run(*routine, launch.timed, std::move(done));
    }
    std::vector<KernelLaunch> launches;
    launches.push_back(std::move(launch));
    kernels_.run(std::move(launches), std::move(done));
  }

  void launch_chain(Chain chain, Completion done) override { kernels_.run(std::move(chain.launches), std::move(done)); }

  void copy(DeviceAddress destination, DeviceAddress source, std::size_t bytes, Completion done) override {
    const auto enqueue = [&](Batch& batch) {
      check(batch.driver->copy(destination, source, bytes, batch.stream), "copy within the GPU");
    };
    streams_.submit(Work::compute, enqueue, std::move(done));
  }

  void fill(DeviceAddress destination, std::size_t bytes, std::string pattern, Completion done) override {
    streams_.submit(
        Work::compute, [&](Batch& batch) { enqueue_fill(*context_, batch, destination, bytes, pattern); },
        std::move(done));
  }

  /// Neither driver promises to clear memory, which may last have been another user's.
  DeviceAddress allocate(std::size_t bytes) override {
    const MemoryPool::Block block = memory_.take(bytes);
    int result = status::success;
    const auto enqueue = [&](Batch& batch) {
      result = batch.driver->fill_32(block.address, 0, block.bytes / sizeof(std::uint32_t), batch.stream);
    };
    streams_.submit(Work::preparation, enqueue, [](const Outcome&) {});
    if (result != status::success) {
      memory_.give_back(block.address);
      throw DriverError(result, "clear GPU memory");
    }
    return block.address;
  }

  void release(DeviceAddress address) override { memory_.give_back(address); }
  void trim() override { memory_.free_spare_beyond(0); }

  DeviceAddress map_host(void* host, std::size_t bytes) override { return context_->map_host(host, bytes); }
  void unmap_host(void* host) override { context_->unmap_host(host); }

  void upload(DeviceAddress destination, const void* source, std::size_t bytes, Completion done) override {
    staging_.transfer(Work::upload, static_cast<char*>(const_cast<void*>(source)), destination, bytes, std::move(done));
  }

  void download(void* destination, DeviceAddress source, std::size_t bytes, Completion done) override {
    staging_.transfer(Work::download, static_cast<char*>(destination), source, bytes, std::move(done));
  }

 private:
  // Each member may use those before it until its own end, and streams_ and staging_ wait for their work then.
  const v1::Device info_;
  std::shared_ptr<Context> context_;
  MemoryPool memory_;
  Streams streams_;
  Staging staging_;
  LibraryRunner libraries_;
  KernelRunner kernels_;
};

}  // namespace
}  // namespace gpu

bool attend_to_gpus(const std::function<bool()>& has_news) { return gpu::Streams::attend(has_news); }

std::unique_ptr<Device> open_gpu(const ProbedDevice& probed, Compiler& compiler) {
  return std::make_unique<gpu::Gpu>(gpu::Driver::load(probed.info().driver(), probed.library()), probed, compiler);
}

}  // namespace tandem::daemon
