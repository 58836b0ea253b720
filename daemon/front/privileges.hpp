// How a front that was started as root stops being root.
#pragma once

#include <sys/types.h>

#include "daemon/launcher/account.hpp"

namespace tandem::daemon {

/// Who started the daemon: its own user, whichever account the front has taken since.
uid_t starting_user();

/// Leaves the process no capability and no way to gain one, except with `low_ports` that to listen on ports below 1024.
/// Call it before any thread starts.
void drop_privileges(const Account& account, bool low_ports);

}  // namespace tandem::daemon
