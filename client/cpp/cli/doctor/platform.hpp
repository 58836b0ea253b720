// The oldest system that Tandem runs on. docs/deployment.md gives the reasons.
#pragma once

#include <string>
#include <vector>

#include "client/cpp/cli/doctor/advice.hpp"

namespace tandem::client::cli {

/// Releases as the system names them, such as "4.18.0-553.el8_10.x86_64" and "2.28".
struct Platform {
  std::string kernel;
  std::string glibc;
};

Platform this_platform();

/// One for each part that is too old.
std::vector<Problem> problems_of(const Platform& platform);

}  // namespace tandem::client::cli
