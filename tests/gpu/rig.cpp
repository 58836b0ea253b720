#include "tests/gpu/rig.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "daemon/devices/cpu/topology.hpp"
#include "daemon/devices/gpu/gpu.hpp"
#include "daemon/devices/opencl/opencl_device.hpp"
#include "daemon/devices/probe.hpp"
#include "daemon/devices/test/test_device.hpp"
#include "kernels/compile.hpp"
#include "support/clock.hpp"
#include "support/files.hpp"
#include "tests/harness/machine.hpp"
#include "wire/limits.hpp"

namespace tandem::test {

std::string stand_in_library(int major) {
  return support::installation_root() / "tests" / ("libhip_stand_in_" + std::to_string(major) + ".so");
}

StandInControl& control_of(const std::string& library) {
  void* entry = dlsym(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL), "stand_in_control");
  return *reinterpret_cast<decltype(&stand_in_control)>(entry)();
}

daemon::ProbeResult probe_hip(const std::vector<std::string>& libraries) {
  daemon::DeviceOptions options;
  *options.mutable_hip_libraries() = {libraries.begin(), libraries.end()};
  daemon::ProbeResult result;
  daemon::probe_gpus(options, result);
  return result;
}

std::string opencl_library() {
  const char* named = std::getenv("TANDEM_OPENCL_LIBRARY");
  named = named != nullptr ? named : "libRusticlOpenCL.so.1";
  // Unlike the executor, this process holds an LLVM, which must not take the place of the driver's own.
  // Sanitizers refuse that flag.
  dlopen(named, RTLD_NOW | (tandem::test::is_sanitized ? 0 : RTLD_DEEPBIND));
  return named;
}

std::vector<daemon::ProbedDevice> devices_that_run_kernels() {
  daemon::DeviceOptions options;
  options.set_test_devices(1);
  for (const char* library : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}) {
    options.add_hip_libraries(library);
  }
  options.add_cuda_libraries("libcuda.so.1");
  options.add_opencl_libraries(opencl_library());
  options.set_opencl_cpus(true);
  daemon::ProbeResult result;
  daemon::probe_gpus(options, result);
  daemon::probe_opencl_devices(options, result);
  daemon::probe_test_devices(options, result);
  return {result.devices().begin(), result.devices().end()};
}

void Pending::expect_success() {
  const daemon::Outcome outcome = wait();
  ASSERT_EQ(outcome.error, v1::ERROR_CODE_UNSPECIFIED) << outcome.message;
  EXPECT_GT(outcome.started, 0U);
  EXPECT_LE(outcome.started, outcome.ended);
  EXPECT_LE(outcome.ended, support::monotonic_nanoseconds());
}

Rig::Rig(const daemon::ProbedDevice& probed)
    : pool_(daemon::usable_processors()), device_(daemon::open_accelerator(probed, pool_, compiler_)) {}

Rig::~Rig() = default;

daemon::Mapping Rig::adopt(daemon::DeviceAddress address, std::size_t bytes) {
  mappings_.push_back({next_address_, bytes, address});
  next_address_ += (bytes + 2 * wire::page_bytes - 1) / wire::page_bytes * wire::page_bytes;
  return mappings_.back();
}

void Rig::write(daemon::DeviceAddress destination, const void* source, std::size_t bytes) {
  Pending pending;
  memory().upload(destination, source, bytes, pending.completion());
  pending.expect_success();
}

daemon::KernelLaunch Rig::whole(const Kernel& kernel, std::string arguments, const kernels::Geometry& geometry) const {
  arguments.resize(kernel->facts().argument_bytes());
  return {kernel, std::move(arguments), geometry, whole_box(*kernel, geometry), 0, mappings_};
}

Pending Rig::start(daemon::KernelLaunch launch) {
  Pending pending;
  device_->launch(std::move(launch), pending.completion());
  return pending;
}

Pending Rig::start_chain(std::vector<daemon::KernelLaunch> launches) {
  Pending pending;
  device_->chain_runner()->launch_chain({std::move(launches)}, pending.completion());
  return pending;
}

void OwnCompiler::request(kernels::CompileRequest request, std::function<void(kernels::CompileResponse)> done) {
  const std::lock_guard lock(mutex_);
  compiles_.push_back(std::async(std::launch::async, [this, request = std::move(request), done = std::move(done)] {
    const std::lock_guard in_turn(one_compile_);
    done(kernels::compile(request));
  }));
}

}  // namespace tandem::test
