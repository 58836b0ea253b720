#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "client/cpp/core/job.hpp"

namespace sycl::detail {

/// Which nodes of a graph last used each stretch of its buffers: the source of the edges that accessors imply.
class BufferHistory {
 public:
  using Access = ::tandem::client::Access;

  /// Appends the nodes that one with this access must follow.
  void find_conflicts(const Access& access, std::vector<std::size_t>& nodes) const;
  void add(const Access& access, std::size_t node);

 private:
  struct Users {
    std::optional<std::size_t> writer;
    /// Since the writer.
    std::vector<std::size_t> readers;
  };
  /// By the start of the stretch, which lasts until the next.
  using Stretches = std::map<std::uintptr_t, Users>;

  Stretches::iterator split_at(std::uintptr_t address);

  Stretches stretches_{{0, {}}};
};

}  // namespace sycl::detail
