// The launcher process. It has one thread, reads nothing from the network, and trusts no path that the front sends.
#pragma once

#include <utility>

#include "daemon/launcher/cgroup.hpp"
#include "daemon/launcher/settings.hpp"
#include "support/descriptor.hpp"

namespace tandem::daemon {

inline constexpr std::size_t max_launcher_request_bytes = 16384;
inline constexpr std::size_t max_readable_file_bytes = std::size_t{16} << 20;

/// Speaks launcher.proto on `control` until that closes; then kills all workers, removes `cgroups` and the sockets, and
/// exits the process. Closes every other descriptor above 2, so call it straight after fork.
[[noreturn]] void serve_launches(const LauncherSettings& settings, const Cgroup& cgroups, int control);

/// The reading end, which does not block, and the writing end, which does.
std::pair<support::Descriptor, support::Descriptor> make_output_pipe();

}  // namespace tandem::daemon
