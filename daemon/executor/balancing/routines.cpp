#include "daemon/executor/balancing/routines.hpp"

#include "daemon/devices/gpu/library_runner.hpp"
#include "daemon/worker/test_devices.hpp"

namespace tandem::daemon {

void keep_to_capable_devices(const KernelLaunch& launch, const Fleet& fleet, scheduler::Task& task) {
  const std::optional<Routine> routine = routine_of(launch);
  if (!routine || is_portable(*routine)) {
    return;
  }
  bool has_accelerator = false;
  for (std::uint32_t index = 1; index < fleet.size(); ++index) {
    const scheduler::DeviceId device{index};
    const v1::Device& info = fleet.info(device);
    // A test device has the CPU's libraries.
    if (task.device.value_or(device) == device && (is_test_device(info) || gpu::has_library_for(*routine, info))) {
      has_accelerator = true;
    } else {
      task.excluded |= bit_of(device);
    }
  }
  if (!has_accelerator) {
    task.device = cpu_device;
  }
}

}  // namespace tandem::daemon
