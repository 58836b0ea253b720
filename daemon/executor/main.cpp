// tandem-executor: runs one job, keeps one device, or lists the node's devices. The launcher starts it; see
// worker/worker.proto.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <vector>

#include "daemon/devices/keeper.hpp"
#include "daemon/devices/libraries/host_blas.hpp"
#include "daemon/devices/probe.hpp"
#include "daemon/executor/command_reader.hpp"
#include "daemon/executor/compiler_client.hpp"
#include "daemon/executor/engine.hpp"
#include "daemon/executor/last_words.hpp"
#include "support/mapping.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_control_bytes = std::size_t{16} << 20;

enum JobDescriptor : std::uint8_t { lanes_memory, shared_heap, status_memory, compiler_socket };

/// While a GPU works, processors are free, and waking the client and the reader would add a tenth to a typical kernel.
bool can_spare_spinning(const JobSetup& job) {
  constexpr int many_processors = 8;
  const auto is_gpu = [](const ProbedDevice& device) { return !device.pci_address().empty(); };
  const auto is_large_cpu = [](const ProbedDevice& device) { return device.processors_size() >= many_processors; };
  return std::ranges::any_of(job.devices(), is_gpu) && std::ranges::any_of(job.devices(), is_large_cpu);
}

[[noreturn]] void run_keeper(const KeeperSetup& setup, support::Descriptor compiler_socket) {
  static StatusPage unread;
  // Never destroyed, since its thread waits for a compiler that outlives this process.
  static auto& compiler = *new CompilerClient(std::move(compiler_socket), unread);
  keep_device(setup, compiler, worker_socket);
  _exit(EXIT_SUCCESS);
}

/// Threads may be inside kernels that never end, so nothing here is ever destroyed: the process exits when the control
/// socket closes, and an exception, which nothing catches, becomes its last words before any unwinding.
[[noreturn]] void run_job(const ExecutorSetup& setup, std::vector<support::Descriptor>& descriptors) {
  const support::Mapping status_mapping(nullptr, sizeof(StatusPage), PROT_READ | PROT_WRITE, MAP_SHARED,
                                        descriptors.at(status_memory).get());
  auto& status = *reinterpret_cast<StatusPage*>(status_mapping.data());
  leave_last_words_in(status);

  configure_host_blas(false);
  wire::Lanes lanes(std::move(descriptors.at(lanes_memory)));
  if (can_spare_spinning(setup.job())) {
    lanes.commands().spin_longer();
    lanes.replies().spin_longer();
  }
  Engine engine(setup, lanes, std::move(descriptors.at(shared_heap)), status,
                std::move(descriptors.at(compiler_socket)));
  const CommandReader reader(lanes.commands(), engine);
  for (Grant grant; support::receive_message(worker_socket, grant, max_control_bytes);) {
    engine.set_grant(grant);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace tandem::daemon

int main() {
  using namespace tandem;
  daemon::ExecutorSetup setup;
  std::vector<support::Descriptor> descriptors;
  try {
    if (!support::receive_message(daemon::worker_socket, setup, daemon::max_control_bytes, &descriptors)) {
      return EXIT_SUCCESS;
    }
    if (setup.has_keeper()) {
      daemon::run_keeper(setup.keeper(), std::move(descriptors.at(0)));
    }
    if (!setup.has_job()) {
      support::send_message(daemon::worker_socket, daemon::probe_devices(setup.options()));
      return EXIT_SUCCESS;
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem-executor, which only tandemd should start: {}\n", error.what());
    return EXIT_FAILURE;
  }
  daemon::run_job(setup, descriptors);
}
