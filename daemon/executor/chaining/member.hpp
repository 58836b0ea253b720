#pragma once

#include <optional>

#include "daemon/executor/node.hpp"

namespace tandem::daemon {

/// A node of a chain.
struct Member {
  Node* node = nullptr;
  /// What runs in the place of a copy or a fill.
  std::optional<Launch> stand_in = {};

  Launches launches() { return stand_in ? Launches({}, &*stand_in) : node->launches(); }
};

}  // namespace tandem::daemon
