// How the node is shared between jobs.
#pragma once

#include "daemon/front/config.hpp"

namespace tandem::daemon {

/// Every job gets all the processors that the daemon may use, and the operating system shares them out.
Grant grant_for_job(const Config& config);

}  // namespace tandem::daemon
