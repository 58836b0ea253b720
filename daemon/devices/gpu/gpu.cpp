#include "daemon/devices/gpu/gpu.hpp"

#include <array>
#include <condition_variable>
#include <cstring>

#include "daemon/devices/gpu/fill.hpp"
#include "daemon/devices/gpu/grid.hpp"
#include "daemon/devices/gpu/memory_pool.hpp"
#include "daemon/devices/gpu/staging.hpp"
#include "daemon/devices/gpu/translated_arguments.hpp"
#include "daemon/devices/variants.hpp"
#include "daemon/worker/worker.pb.h"

namespace tandem::daemon {
namespace gpu {
namespace {

class LoadedKernel final : public LoadedCode {
 public:
  LoadedKernel(std::shared_ptr<Context> context, kernels::MachineCode code)
      : context_(std::move(context)), code_(std::move(code)) {
    const Driver& driver = context_->enter();
    check(driver->load_module(&module_, code_.binary().c_str()), "load the kernel into the GPU");
    if (const int result = driver->get_function(&function_, module_, kernels::entry_name); result != status::success) {
      driver->unload_module(module_);
      throw DriverError(result, "find the kernel in its code");
    }
  }
  ~LoadedKernel() override { context_->enter()->unload_module(module_); }

  [[nodiscard]] FunctionHandle function() const { return function_; }
  [[nodiscard]] const kernels::AddressTranslation& translation() const { return code_.translation(); }

 private:
  std::shared_ptr<Context> context_;
  /// HIP goes on reading the image, of which it makes no copy.
  const kernels::MachineCode code_;
  ModuleHandle module_ = nullptr;
  FunctionHandle function_ = nullptr;
};

/// A translation table in the GPU's memory.
struct DeviceTable {
  DeviceTable(MemoryPool& pool, std::vector<kernels::TableEntry> table)
      : pool(pool), entries(std::move(table)), address(pool.take(std::span(entries).size_bytes()).address) {}
  DeviceTable(const DeviceTable&) = delete;
  DeviceTable& operator=(const DeviceTable&) = delete;
  ~DeviceTable() { pool.give_back(address); }

  MemoryPool& pool;
  std::vector<kernels::TableEntry> entries;
  DeviceAddress address;
};

class Gpu final : public Device, public DeviceMemory {
 public:
  Gpu(Driver& driver, const ProbedDevice& probed, Compiler& compiler)
      : info_(probed.info()),
        context_(std::make_shared<Context>(driver, probed.ordinal())),
        memory_(*context_, info_.memory_bytes()),
        streams_(*context_, [this] { memory_.trim(); }),
        tables_(streams_.count()),
        staging_(*context_, streams_),
        variants_(compiler, driver.target(info_), [context = context_](const kernels::MachineCode& code) {
          return std::make_unique<LoadedKernel>(context, code);
        }) {}

  ~Gpu() override {
    std::unique_lock lock(mutex_);
    compiled_.wait(lock, [&] { return awaiting_code_ == 0; });
  }

  DeviceMemory* own_memory() override { return this; }

  bool prepare(const KernelLaunch& launch) override { return variants_.prepare(launch); }

  void launch(KernelLaunch launch, Completion done) override {
    std::shared_ptr<Variant> variant = variants_.choose(launch);
    if (variant->ready()) {
      start(variant, launch, std::move(done));
      return;
    }
    count_awaiting_code(1);
    variant->when_ready([this, variant, launch = std::move(launch), done = std::move(done)]() mutable {
      start(variant, launch, std::move(done));
      count_awaiting_code(-1);
    });
  }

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

  DeviceAddress map_host(void* host, std::size_t bytes) override { return context_->map_host(host, bytes); }
  void unmap_host(void* host) override { context_->unmap_host(host); }

  void upload(DeviceAddress destination, const void* source, std::size_t bytes, Completion done) override {
    staging_.transfer(Work::upload, static_cast<char*>(const_cast<void*>(source)), destination, bytes, std::move(done));
  }

  void download(void* destination, DeviceAddress source, std::size_t bytes, Completion done) override {
    staging_.transfer(Work::download, static_cast<char*>(destination), source, bytes, std::move(done));
  }

 private:
  void count_awaiting_code(int change) {
    const std::lock_guard lock(mutex_);
    awaiting_code_ += change;
    compiled_.notify_all();
  }

  void start(const std::shared_ptr<Variant>& variant, const KernelLaunch& launch, Completion done) {
    const auto* code = static_cast<const LoadedKernel*>(variant->code());
    if (code == nullptr) {
      done({v1::ERROR_CODE_BUILD, variant->failure()});
      return;
    }
    variant->report_to(launch);
    streams_.submit(
        launch.timed ? Work::timed_compute : Work::compute, [&](Batch& batch) { enqueue_kernel(batch, *code, launch); },
        [variant, items = work_items(launch), done = std::move(done)](Outcome outcome) {
          if (outcome.error == v1::ERROR_CODE_UNSPECIFIED) {
            variant->times().record(items, outcome.ended - outcome.started);
          }
          done(std::move(outcome));
        });
  }

  void enqueue_kernel(Batch& batch, const LoadedKernel& code, const KernelLaunch& launch) {
    const kernels::TableReference table =
        code.translation().uses_table() ? enqueue_table(batch, launch.mappings) : kernels::TableReference{};
    std::string arguments = translated_arguments(launch, code.translation(), table);
    const bool in_groups = launch.kernel->facts().observes_groups();
    const kernels::Extent block = in_groups ? launch.geometry.group_size : choose_block(launch.box, info_);
    for_each_grid(launch.geometry, launch.box, block, in_groups,
                  [&](kernels::GpuSlice& slice, const kernels::Extent& blocks) {
                    std::array<void*, 2> parameters{arguments.data(), &slice};
                    check(batch.driver->launch(code.function(), blocks[0], blocks[1], blocks[2], block[0], block[1],
                                               block[2], launch.local_bytes, batch.stream, parameters.data(), nullptr),
                          "launch the kernel");
                  });
  }

  /// Each stream remembers its last table, which serves until the job's allocations change.
  kernels::TableReference enqueue_table(Batch& batch, std::span<const Mapping> mappings) {
    std::vector<kernels::TableEntry> entries = translation_table(mappings);
    std::shared_ptr<DeviceTable>& current = tables_[batch.stream_index];
    if (!current || current->entries != entries) {
      auto table = std::make_shared<DeviceTable>(memory_, std::move(entries));
      const std::size_t bytes = std::span(table->entries).size_bytes();
      const std::shared_ptr<char> pinned = context_->pinned(bytes);
      batch.held.push_back(pinned);
      std::memcpy(pinned.get(), table->entries.data(), bytes);
      check(batch.driver->copy_to_device(table->address, pinned.get(), bytes, batch.stream),
            "copy the table of allocations to the GPU");
      current = std::move(table);
    }
    batch.held.push_back(current);
    return {current->address, current->entries.size()};
  }

  // Each member may use those before it until its own end, and streams_ and staging_ wait for their work then.
  const v1::Device info_;
  std::shared_ptr<Context> context_;
  MemoryPool memory_;
  Streams streams_;
  std::vector<std::shared_ptr<DeviceTable>> tables_;
  Staging staging_;
  Variants variants_;

  std::mutex mutex_;
  std::condition_variable compiled_;
  int awaiting_code_ = 0;
};

}  // namespace
}  // namespace gpu

std::unique_ptr<Device> open_gpu(const ProbedDevice& probed, Compiler& compiler) {
  return std::make_unique<gpu::Gpu>(gpu::Driver::load(probed.info().driver(), probed.library()), probed, compiler);
}

}  // namespace tandem::daemon
