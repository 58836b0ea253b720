// What the nodes of a graph come down to.
#pragma once

#include <algorithm>
#include <memory>
#include <variant>
#include <vector>

#include "client/cpp/core/describe.hpp"
#include "client/cpp/core/graph.hpp"
#include "client/cpp/sycl/command_group.hpp"

namespace sycl::detail {

/// An allocation that a graph owns.
class OwnedMemory {
 public:
  /// Takes it over, from the USM functions if `is_usm` and otherwise from the job.
  OwnedMemory(const client::Allocation& taken, bool is_usm) : allocation(taken), is_usm_(is_usm) {}
  OwnedMemory(const OwnedMemory&) = delete;
  ~OwnedMemory();

  [[nodiscard]] bool holds(const void* first, size_t bytes) const;

  const client::Allocation allocation;

 private:
  bool is_usm_;
};
using OwnedMemories = std::vector<std::shared_ptr<const OwnedMemory>>;

/// Memory of a graph that the program has a pointer to.
struct GraphAllocation {
  std::shared_ptr<const OwnedMemory> memory;
  /// Whether its content is dead after a replay even if no node frees it.
  bool is_temporary;
};

/// A Requirement that does not keep its buffer alive, which would put off the buffer's write-back.
struct BufferNeed {
  explicit BufferNeed(const Requirement& need) : buffer(need.buffer), bytes(need.bytes), access(need.access()) {}
  /// Throws if the buffer has gone.
  [[nodiscard]] Requirement requirement() const;

  std::weak_ptr<BufferState> buffer;
  ByteRange bytes;
  client::Access access;
};

/// An action that the client submits anew for each replay: a host task, a copy that involves the program's own memory,
/// or a copy or fill that takes more than one node.
struct ClientAction {
  CommandGroup::Action action;
  /// A fill's.
  std::vector<std::byte> pattern = {};
};

struct Step {
  [[nodiscard]] const v1::GraphNode* on_server() const { return std::get_if<v1::GraphNode>(&work); }

  /// A node for the server lacks its id, its edges and the accesses of `buffers`.
  std::variant<v1::GraphNode, ClientAction> work;
  /// Earlier steps of the same list.
  std::vector<size_t> after = {};
  std::vector<BufferNeed> buffers = {};
  /// What the step owns: a reduction's partial results, and the allocations of bodies.
  OwnedMemories memory = {};
  /// Whatever else must last as long as it does.
  std::vector<std::shared_ptr<const void>> kept = {};
  /// The allocation whose content is dead from here on.
  const void* frees = nullptr;
};

/// How near a graph is to the limits.
struct Bulk {
  /// Throws if the sum passes them.
  [[nodiscard]] Bulk plus(const Bulk& other) const;

  size_t nodes = 0;
  size_t nesting = 0;
  /// Whether it or one of its bodies has allocations that the program can name.
  bool has_allocations = false;
};

/// A piece of a graph that is submitted as one command.
struct Part {
  std::variant<v1::Graph, ClientAction> work;
  /// Earlier parts.
  std::vector<size_t> after = {};
  std::vector<BufferNeed> buffers = {};
  std::vector<std::shared_ptr<const void>> kept = {};
};

/// Gathers steps into as few graphs for the server as the client's actions between them allow. There is at least one
/// part.
std::vector<Part> cut_into_parts(std::vector<Step> steps, const std::vector<GraphAllocation>& allocations);

template <typename T>
void sort_without_repeats(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace sycl::detail
