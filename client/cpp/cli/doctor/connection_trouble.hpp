#pragma once

#include <string>

#include "client/cpp/cli/doctor/advice.hpp"
#include "client/cpp/core/server.hpp"

namespace tandem::client::cli {

/// For a server that could not be used: finds the first step on the way there that fails. `error` is what the attempt
/// said.
Problem explain_failed_connection(const Server& server, const std::string& error);

}  // namespace tandem::client::cli
