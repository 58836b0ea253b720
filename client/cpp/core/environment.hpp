#pragma once

#include "support/environment.hpp"

namespace tandem::client {

using support::environment_variable;

inline bool checks_accesses() { return environment_variable("TANDEM_CHECK").value_or("0") != "0"; }

}  // namespace tandem::client
