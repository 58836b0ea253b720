#pragma once

#include <string>
#include <vector>

#include "daemon/front/node.hpp"

namespace tandem::daemon {

/// This machine's, as printable text.
std::string host_name();

/// Makes a credential for each request, or throws Refusal and makes none.
std::vector<v1::Profile> issue_profiles(Node& node, const User& administrator,
                                        const std::vector<v1::AddUserRequest>& requests);

}  // namespace tandem::daemon
