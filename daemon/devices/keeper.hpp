#pragma once

#include "daemon/devices/device.hpp"

namespace tandem::daemon {

class KeeperSetup;

/// Answers each KeeperRequest on `socket` until that closes. See worker/worker.proto.
void keep_device(const KeeperSetup& setup, Compiler& compiler, int socket);

}  // namespace tandem::daemon
