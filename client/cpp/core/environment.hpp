#pragma once

#include "support/environment.hpp"

namespace tandem::client {

using support::environment_variable;

inline bool is_switched_on(const char* variable) { return environment_variable(variable).value_or("0") != "0"; }
inline bool checks_accesses() { return is_switched_on("TANDEM_CHECK"); }

}  // namespace tandem::client
