// Driving devices directly, with no executor.
#pragma once

#include <cstring>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/devices/cpu/pool.hpp"
#include "daemon/devices/device.hpp"
#include "daemon/worker/worker.pb.h"
#include "tests/gpu/stand_in/control.hpp"
#include "tests/harness/compiling.hpp"

namespace tandem::test {

/// The stand-in for a major version of HIP.
std::string stand_in_library(int major);
StandInControl& control_of(const std::string& library);

daemon::ProbeResult probe_hip(const std::vector<std::string>& libraries);

/// The driver that TANDEM_OPENCL_LIBRARY names, or else Rusticl.
std::string opencl_library();

/// A test device, the devices of that driver, and whatever real GPUs this machine has.
std::vector<daemon::ProbedDevice> devices_that_run_kernels();

/// An operation's outcome, to wait for.
class Pending {
 public:
  daemon::Completion completion() {
    return [promise = promise_](daemon::Outcome outcome) { promise->set_value(std::move(outcome)); };
  }
  [[nodiscard]] bool ended() const { return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }
  daemon::Outcome wait() { return future_.get(); }
  /// Fails the test unless the operation succeeds, with times in order.
  void expect_success();

 private:
  std::shared_ptr<std::promise<daemon::Outcome>> promise_ = std::make_shared<std::promise<daemon::Outcome>>();
  std::shared_future<daemon::Outcome> future_ = promise_->get_future();
};

/// Compiles in this process, one request at a time.
class OwnCompiler final : public daemon::Compiler {
 public:
  void request(kernels::CompileRequest request, std::function<void(kernels::CompileResponse)> done) override;

 private:
  std::mutex one_compile_;
  std::mutex mutex_;
  std::vector<std::future<void>> compiles_;
};

/// An open device, with a compiler and a job's allocations.
class Rig {
 public:
  explicit Rig(const daemon::ProbedDevice& probed);
  ~Rig();

  daemon::Device& device() { return *device_; }
  daemon::DeviceMemory& memory() { return *device_->own_memory(); }

  /// Gives device memory a job's address, which is not valid in this process.
  daemon::Mapping adopt(daemon::DeviceAddress address, std::size_t bytes);
  daemon::Mapping allocate(std::size_t bytes) { return adopt(memory().allocate(bytes), bytes); }

  template <typename Element>
  daemon::Mapping allocate(const std::vector<Element>& content) {
    const daemon::Mapping mapping = allocate(content.size() * sizeof(Element));
    write(mapping.device_address, content.data(), mapping.bytes);
    return mapping;
  }

  void write(daemon::DeviceAddress destination, const void* source, std::size_t bytes);

  template <typename Element>
  std::vector<Element> read(const daemon::Mapping& mapping) {
    std::vector<Element> content(mapping.bytes / sizeof(Element));
    Pending pending;
    memory().download(content.data(), mapping.device_address, mapping.bytes, pending.completion());
    pending.expect_success();
    return content;
  }

  /// All of a launch, which may touch every allocation.
  [[nodiscard]] daemon::KernelLaunch whole(const Kernel& kernel, std::string arguments,
                                           const kernels::Geometry& geometry = {}) const;
  Pending start(daemon::KernelLaunch launch);
  Pending start_chain(std::vector<daemon::KernelLaunch> launches);
  void run(daemon::KernelLaunch launch) { start(std::move(launch)).expect_success(); }

 private:
  daemon::Pool pool_;
  OwnCompiler compiler_;
  std::unique_ptr<daemon::Device> device_;
  std::vector<daemon::Mapping> mappings_;
  std::uint64_t next_address_ = std::uint64_t{0x2000} << 32;
};

}  // namespace tandem::test
