// The bounds on recorded graphs.
#pragma once

#include <cstddef>

namespace tandem::wire {

/// With those in the bodies of loops and branches.
inline constexpr std::size_t max_graph_nodes = std::size_t{1} << 16;
/// How many loops and branches may enclose a node.
inline constexpr std::size_t max_graph_nesting = 8;
inline constexpr std::size_t max_slots = 16;
/// For a graph with slots, whose nodes are compared in pairs.
inline constexpr std::size_t max_streamed_nodes = 1024;

}  // namespace tandem::wire
