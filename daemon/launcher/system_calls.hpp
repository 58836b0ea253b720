#pragma once

#include <string>

#include "daemon/launcher/launcher.pb.h"

namespace tandem::daemon {

/// The seccomp filter for a kind of worker, as the kernel's BPF instructions. A call that is not listed fails with
/// ENOSYS, as on an older kernel, which libraries cope with. One that only an attack would make kills the worker with
/// SIGSYS.
std::string system_call_filter(StartWorker::Kind kind);

}  // namespace tandem::daemon
