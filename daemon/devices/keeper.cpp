#include "daemon/devices/keeper.hpp"

#include <optional>

#include "daemon/devices/cpu/pool.hpp"
#include "daemon/devices/gpu/sensors.hpp"
#include "daemon/devices/probe.hpp"
#include "daemon/devices/upkeep.hpp"
#include "daemon/worker/test_devices.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_request_bytes = 4096;
/// As made up as its other properties.
constexpr gpu::Readings test_device_readings{.celsius = 40, .watts = 75};

/// One processor is enough for a test device's self-test.
std::vector<Processor> one_processor(const KeeperSetup& setup) {
  for (const ProbedDevice& device : setup.devices()) {
    if (device.info().kind() == v1::DEVICE_KIND_CPU) {
      return {granted_processors(device, {}).at(0)};
    }
  }
  throw std::runtime_error("the node has no CPU device");
}

class Keeper {
 public:
  Keeper(const KeeperSetup& setup, Compiler& compiler)
      : device_(setup.devices().at(static_cast<int>(setup.device()))),
        compiler_(compiler),
        pool_(one_processor(setup)) {
    if (device_.info().driver() == "cuda") {
      sensors_ = gpu::nvidia_sensors(device_.pci_address());
    } else if (!is_test_device(device_.info())) {
      sensors_ = gpu::amd_sensors(gpu::sysfs_folder(device_.pci_address()));
    }
  }

  KeeperReply answer(const KeeperRequest& request) {
    KeeperReply reply;
    try {
      if (request.task() == KeeperRequest::TASK_READ_SENSORS) {
        read_sensors(reply);
      } else if (request.task() == KeeperRequest::TASK_SELF_TEST) {
        upkeep().self_test();
      } else {
        scrub(request.memory_freed());
      }
    } catch (const std::exception& error) {
      reply.set_failure(error.what());
    }
    return reply;
  }

 private:
  Upkeep& upkeep() { return upkeep_ ? *upkeep_ : upkeep_.emplace(device_, pool_, compiler_); }

  void scrub(bool memory_freed) {
    // Nothing in a test device outlives its job.
    if (is_test_device(device_.info())) {
      return;
    }
    if (memory_freed) {
      upkeep().scrub_free_memory();
    }
    upkeep().scrub_compute_units();
  }

  void read_sensors(KeeperReply& reply) {
    const gpu::Readings readings = sensors_ ? sensors_->read() : test_device_readings;
    if (readings.celsius) {
      reply.set_celsius(*readings.celsius);
    }
    if (readings.watts) {
      reply.set_watts(*readings.watts);
    }
  }

  const ProbedDevice& device_;
  Compiler& compiler_;
  Pool pool_;
  std::unique_ptr<gpu::Sensors> sensors_;
  std::optional<Upkeep> upkeep_;
};

}  // namespace

void keep_device(const KeeperSetup& setup, Compiler& compiler, int socket) {
  Keeper keeper(setup, compiler);
  for (KeeperRequest request; support::receive_message(socket, request, max_request_bytes);) {
    support::send_message(socket, keeper.answer(request));
  }
}

}  // namespace tandem::daemon
