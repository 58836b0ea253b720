#pragma once

#include "daemon/devices/libraries/steps.hpp"

namespace tandem::daemon {

class Pool;

/// Gives the pool the most urgent steps that can start, one for each worker. `operations` is their rough total.
void run_steps(Steps steps, double operations, Pool& pool, Completion done);

}  // namespace tandem::daemon
