#include "client/cpp/sycl/graph/step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sycl/usm.hpp>

#include "wire/graph_limits.hpp"

namespace sycl::detail {

OwnedMemory::~OwnedMemory() {
  try {
    if (is_usm_) {
      release(allocation.address);
    } else {
      job().release(allocation.address);
    }
  } catch (const std::exception& error) {
    report(std::string("while a graph's memory was freed: ") + error.what());
  }
}

bool OwnedMemory::holds(const void* first, size_t bytes) const {
  const size_t offset = reinterpret_cast<std::uintptr_t>(first) - reinterpret_cast<std::uintptr_t>(allocation.address);
  return offset <= allocation.bytes && bytes <= allocation.bytes - offset;
}

Requirement BufferNeed::requirement() const {
  std::shared_ptr<BufferState> live = buffer.lock();
  if (!live) {
    fail(errc::invalid, "a buffer that the graph uses has been destroyed");
  }
  return {std::move(live), bytes, access.mode};
}

Bulk Bulk::plus(const Bulk& other) const {
  const Bulk sum{nodes + other.nodes, std::max(nesting, other.nesting), has_allocations || other.has_allocations};
  if (sum.nodes > ::tandem::wire::max_graph_nodes) {
    throw exception(errc::invalid, fmt::format("a graph has at most {} nodes, with those of its sub-graphs and bodies",
                                               ::tandem::wire::max_graph_nodes));
  }
  if (sum.nesting > ::tandem::wire::max_graph_nesting) {
    throw exception(errc::invalid,
                    fmt::format("while and if nodes nest at most {} deep", ::tandem::wire::max_graph_nesting));
  }
  return sum;
}

}  // namespace sycl::detail
