#include "daemon/devices/opencl/opencl_device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <condition_variable>

#include "daemon/devices/gpu/workers.hpp"
#include "daemon/devices/opencl/program.hpp"
#include "daemon/worker/worker.pb.h"
#include "support/clock.hpp"

namespace tandem::daemon {
namespace opencl {
namespace {

constexpr std::size_t longest_native_pattern = 128;
constexpr std::size_t pattern_block_bytes = std::size_t{1} << 20;

/// A process that is shown fewer GPUs numbers them differently.
cl_device_id find_device(const ProbedDevice& probed) {
  const std::vector<cl_device_id> devices = devices_of(probed.library());
  if (probed.pci_address().empty() && probed.ordinal() < devices.size()) {
    return devices[probed.ordinal()];
  }
  const auto found = std::ranges::find(devices, probed.pci_address(), pci_address_of);
  if (found == devices.end()) {
    throw std::runtime_error("the OpenCL driver no longer shows " + probed.info().name());
  }
  return *found;
}

kernels::Target spirv_target() {
  kernels::Target target;
  target.set_kind(kernels::TARGET_KIND_SPIRV);
  target.set_translate_addresses(true);
  return target;
}

/// It has one queue, since OpenCL leaves undefined what two do to one buffer at once. One thread feeds that and waits.
class OpenclDevice final : public Device, public DeviceMemory, public ChainRunner {
 public:
  OpenclDevice(const ProbedDevice& probed, Compiler& compiler)
      : info_(probed.info()),
        device_(find_device(probed)),
        cl_(api(device_)),
        context_(
            make("open the GPU", cl_.clCreateContext, cl_.clReleaseContext, nullptr, 1, &device_, nullptr, nullptr)),
        queue_(make("create a queue", cl_.clCreateCommandQueueWithProperties, cl_.clReleaseCommandQueue, context_.get(),
                    device_, nullptr)),
        free_bytes_(info_.memory_bytes()),
        variants_(compiler, spirv_target(), [context = context_, device = device_](const kernels::MachineCode& code) {
          return std::make_unique<Program>(context.get(), device, code);
        }) {}

  ~OpenclDevice() override {
    std::unique_lock lock(mutex_);
    drained_.wait(lock, [&] { return unfinished_ == 0; });
  }

  DeviceMemory* own_memory() override { return this; }
  ChainRunner* chain_runner() override { return this; }
  bool prepare(const KernelLaunch& launch) override { return variants_.prepare(launch); }

  void launch(KernelLaunch launch, Completion done) override { launch_chain({{std::move(launch)}}, std::move(done)); }

  void launch_chain(Chain chain, Completion done) override {
    const auto run = std::make_shared<Run>(Run{std::move(chain.launches), counted(std::move(done))});
    for (const KernelLaunch& launch : run->launches) {
      run->variants.push_back(variants_.choose(launch));
    }
    start_when_ready(run, 0);
  }

  void copy(DeviceAddress destination, DeviceAddress source, std::size_t bytes, Completion done) override {
    submit(bytes, std::move(done), [=, this] {
      const auto from = buffers_.find(source);
      const auto to = buffers_.find(destination);
      check(cl_.clEnqueueCopyBuffer(queue_.get(), from.buffer, to.buffer, from.offset, to.offset, bytes, 0, nullptr,
                                    nullptr),
            "copy within the GPU");
    });
  }

  void fill(DeviceAddress destination, std::size_t bytes, std::string pattern, Completion done) override {
    submit(bytes, std::move(done), [=, this] { fill_now(destination, bytes, pattern); });
  }

  DeviceAddress allocate(std::size_t bytes) override {
    bytes = std::max<std::size_t>(bytes, 1);
    if (bytes > free_bytes_) {
      throw OutOfDeviceMemory(fmt::format("the GPU has no room for {} more bytes", bytes));
    }
    const Shared<cl_mem> buffer = make_buffer(0, bytes, nullptr);
    // The queue is in order, so this precedes every use. It also makes a lazy driver find the room.
    constexpr char zero = 0;
    check(cl_.clEnqueueFillBuffer(queue_.get(), buffer.get(), &zero, 1, 0, bytes, 0, nullptr, nullptr),
          "clear GPU memory");
    const DeviceAddress address = buffers_.add(buffer, bytes);
    free_bytes_ -= bytes;
    return address;
  }

  void release(DeviceAddress address) override { free_bytes_ += buffers_.remove(address); }

  /// A driver may keep a copy of the host's pages, and writing that back would undo what others wrote meanwhile.
  DeviceAddress map_host(void* host, std::size_t bytes) override {
    if (!is_cpu(device_)) {
      throw std::runtime_error("a GPU cannot reach shared or host USM through OpenCL; use device USM or buffers");
    }
    return views_[host] = buffers_.add(make_buffer(CL_MEM_USE_HOST_PTR, bytes, host), bytes);
  }

  void unmap_host(void* host) override { buffers_.remove(views_.extract(host).mapped()); }

  void upload(DeviceAddress destination, const void* source, std::size_t bytes, Completion done) override {
    submit(bytes, std::move(done), [=, this] { write_now(destination, source, bytes); });
  }

  void download(void* destination, DeviceAddress source, std::size_t bytes, Completion done) override {
    submit(bytes, std::move(done), [=, this] {
      const auto [buffer, offset] = buffers_.find(source);
      check(cl_.clEnqueueReadBuffer(queue_.get(), buffer, CL_TRUE, offset, bytes, destination, 0, nullptr, nullptr),
            "copy from the GPU");
    });
  }

 private:
  struct Run {
    std::vector<KernelLaunch> launches;
    Completion done;
    std::vector<std::shared_ptr<Variant>> variants = {};
  };

  Shared<cl_mem> make_buffer(cl_mem_flags flags, std::size_t bytes, void* host) {
    return make("allocate GPU memory", cl_.clCreateBuffer, cl_.clReleaseMemObject, context_.get(), flags, bytes, host);
  }

  void write_now(DeviceAddress destination, const void* source, std::size_t bytes) {
    const auto [buffer, offset] = buffers_.find(destination);
    check(cl_.clEnqueueWriteBuffer(queue_.get(), buffer, CL_TRUE, offset, bytes, source, 0, nullptr, nullptr),
          "copy to the GPU");
  }

  void fill_now(DeviceAddress destination, std::size_t bytes, std::string pattern) {
    const auto [buffer, offset] = buffers_.find(destination);
    if (const std::size_t size = pattern.size();
        std::has_single_bit(size) && size <= longest_native_pattern && (offset | bytes) % size == 0) {
      return check(
          cl_.clEnqueueFillBuffer(queue_.get(), buffer, pattern.data(), size, offset, bytes, 0, nullptr, nullptr),
          "fill GPU memory");
    }
    while (pattern.size() < std::min(bytes, pattern_block_bytes)) {
      pattern += pattern;
    }
    for (std::size_t filled = 0; filled < bytes; filled += pattern.size()) {
      write_now(destination + filled, pattern.data(), std::min(pattern.size(), bytes - filled));
    }
  }

  /// The device lives until the result has been called.
  Completion counted(Completion done) {
    const std::lock_guard lock(mutex_);
    ++unfinished_;
    return [this, done = std::move(done)](Outcome outcome) {
      done(std::move(outcome));
      const std::lock_guard ending(mutex_);
      --unfinished_;
      drained_.notify_all();
    };
  }

  /// On the feeding thread.
  Outcome carry_out(const std::function<void()>& enqueue) {
    Outcome outcome;
    const std::uint64_t started = support::monotonic_nanoseconds();
    try {
      enqueue();
      check(cl_.clFinish(queue_.get()), "finish the GPU's work");
    } catch (const std::exception& error) {
      cl_.clFinish(queue_.get());
      outcome = {v1::ERROR_CODE_DEVICE, error.what()};
    }
    outcome.started = started;
    outcome.ended = support::monotonic_nanoseconds();
    return outcome;
  }

  /// OpenCL refuses an operation on no bytes.
  void submit(std::size_t bytes, Completion done, std::function<void()> enqueue) {
    feeder_.post([this, done = counted(std::move(done)), enqueue = bytes > 0 ? std::move(enqueue) : [] {}] {
      done(carry_out(enqueue));
    });
  }

  void start_when_ready(const std::shared_ptr<Run>& run, std::size_t next) {
    if (next < run->variants.size()) {
      return run->variants[next]->when_ready([this, run, next] { start_when_ready(run, next + 1); });
    }
    feeder_.post([this, run] { run->done(run_kernels(*run)); });
  }

  Outcome run_kernels(const Run& run) {
    const auto program = [&](std::size_t index) { return static_cast<const Program*>(run.variants[index]->code()); };
    for (std::size_t index = 0; index < run.launches.size(); ++index) {
      std::string reason =
          program(index) != nullptr ? program(index)->obstacle(run.launches[index]) : run.variants[index]->failure();
      if (!reason.empty()) {
        return {v1::ERROR_CODE_BUILD, std::move(reason)};
      }
    }
    Outcome outcome = carry_out([&] {
      for (std::size_t index = 0; index < run.launches.size(); ++index) {
        run.variants[index]->report_to(run.launches[index]);
        program(index)->enqueue(queue_.get(), run.launches[index], buffers_, info_);
      }
    });
    for (std::size_t index = 0; index < run.launches.size(); ++index) {
      run.variants[index]->times().record(work_items(run.launches[index]),
                                          (outcome.ended - outcome.started) / run.launches.size());
    }
    return outcome;
  }

  const v1::Device info_;
  cl_device_id device_;
  const cl_icd_dispatch& cl_;
  Shared<cl_context> context_;
  Shared<cl_command_queue> queue_;
  Buffers buffers_;
  std::uint64_t free_bytes_;
  std::map<void*, DeviceAddress> views_;
  Variants variants_;

  std::mutex mutex_;
  std::condition_variable drained_;
  std::size_t unfinished_ = 0;
  gpu::Workers feeder_{1};
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Device> open_opencl_device(const ProbedDevice& probed, Compiler& compiler) {
  return std::make_unique<opencl::OpenclDevice>(probed, compiler);
}

}  // namespace tandem::daemon
