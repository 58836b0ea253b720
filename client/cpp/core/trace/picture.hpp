#pragma once

#include <string>

#include "client/cpp/core/trace/plan.hpp"

namespace tandem::client {

/// The diagram in Graphviz's DOT language. `ending` says why the job was cut short, if it was.
std::string draw(const Diagram& diagram, const std::string& ending);

}  // namespace tandem::client
