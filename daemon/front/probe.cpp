#include "daemon/front/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "daemon/front/allocation.hpp"
#include "daemon/front/log.hpp"
#include "daemon/worker/pci_address.hpp"
#include "daemon/worker/status_page.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::chrono::seconds probe_patience{120};
constexpr std::size_t max_result_bytes = std::size_t{1} << 20;

ProbeResult run_probe(Launcher& launcher, const DeviceOptions& options) {
  auto [control, far_control] = support::socket_pair();
  // One card that a runtime chokes on can hide all the others.
  std::vector<std::string> withheld;
  std::ranges::copy_if(options.leave_out(), std::back_inserter(withheld), is_pci_address);
  Worker probe = launcher.start_probe(far_control.get(), withheld);
  far_control = {};
  WorkerLog log("device probe", probe.output());
  ExecutorSetup setup;
  *setup.mutable_options() = options;
  support::send_message(control.get(), setup);

  if (!await_answer(control.get(), probe_patience, {&log})) {
    throw std::runtime_error(fmt::format("the device probe gave no answer in {} s", probe_patience.count()));
  }
  ProbeResult result;
  if (!support::receive_message(control.get(), result, max_result_bytes)) {
    throw std::runtime_error("the device probe " + log.finish_after(describe(probe.wait())));
  }
  log.finish();
  if (result.devices().empty() || static_cast<std::size_t>(result.devices_size()) > StatusPage::max_devices) {
    throw std::runtime_error(fmt::format("the device probe found {} devices; the daemon needs 1 to {}",
                                         result.devices_size(), StatusPage::max_devices));
  }
  // A worker sees neither the cgroups nor Slurm's variables.
  for (ProbedDevice& device : *result.mutable_devices()) {
    if (v1::Device& info = *device.mutable_info();
        info.kind() == v1::DEVICE_KIND_CPU || info.kind() == v1::DEVICE_KIND_NODE) {
      info.set_memory_bytes(std::min(info.memory_bytes(), usable_memory_bytes()));
    }
  }
  return result;
}

}  // namespace

ProbeResult probe_devices(Launcher& launcher, const DeviceOptions& options) {
  try {
    return run_probe(launcher, options);
  } catch (const std::runtime_error& error) {
    DeviceOptions without_gpus = options;
    without_gpus.clear_hip_libraries();
    without_gpus.clear_cuda_libraries();
    without_gpus.clear_opencl_libraries();
    ProbeResult result = run_probe(launcher, without_gpus);
    result.add_notes(fmt::format("no GPU is offered, because with the GPU libraries {}", error.what()));
    return result;
  }
}

}  // namespace tandem::daemon
