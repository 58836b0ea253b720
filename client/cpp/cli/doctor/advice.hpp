// Which stack can drive a card, and what it lacks.
#pragma once

#include <string>
#include <vector>

#include "client/cpp/cli/doctor/machine.hpp"

namespace tandem::client::cli {

struct Problem {
  std::string cause;
  /// For a Debian-like system.
  std::vector<std::string> commands = {};
};

struct Advice {
  /// Such as "HIP 6.2 to 7, or Mesa's Rusticl".
  std::string stacks;
  /// The stack that Tandem would use as things are. Empty if none is ready, and there are then problems.
  std::string ready;
  /// In the order in which to mend them.
  std::vector<Problem> problems;
};

Advice advise(const Card& card, const Machine& machine);

}  // namespace tandem::client::cli
