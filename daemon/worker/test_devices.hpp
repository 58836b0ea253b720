#pragma once

#include "tandem/v1/device.pb.h"

namespace tandem::daemon {

/// Of the stand-ins for GPUs: see DeviceOptions.test_devices.
inline constexpr const char* test_driver_name = "test";

inline bool is_test_device(const v1::Device& device) { return device.driver() == test_driver_name; }

}  // namespace tandem::daemon
