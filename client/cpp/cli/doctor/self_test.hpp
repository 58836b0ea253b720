#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "client/cpp/core/server.hpp"

namespace tandem::client::cli {

struct SelfTest {
  std::size_t passed = 0;
  /// Each names its check and what went wrong.
  std::vector<std::string> failures;
  std::chrono::duration<double> time{};
};

/// Runs the checks on one device in a job of their own, so that a crash there spares the tests of other devices. The
/// job is cancelled after `patience`.
SelfTest run_self_test(const Server& server, const v1::Device& device, std::chrono::seconds patience);

}  // namespace tandem::client::cli
