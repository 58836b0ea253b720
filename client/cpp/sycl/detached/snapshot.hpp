// The memory that a detached job starts with.
#pragma once

#include <map>
#include <vector>

#include "client/cpp/core/detached/parcel.hpp"
#include "client/cpp/sycl/graph/step.hpp"

namespace sycl::detail {

inline std::uint64_t number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

/// Finds the allocations that a graph can reach, as a conservative garbage collector would: any bytes that look like
/// an address in one count as a pointer, in kernels' arguments and in the memory so reached.
class Snapshot {
 public:
  Snapshot(client::Packer& packer, const std::vector<BufferNeed>& buffers);

  void reach(std::uint64_t address);
  /// Tries each place at a multiple of `step`.
  void reach_from(std::string_view bytes, size_t step);
  /// The present content of these bytes is not needed, which saves reading it if they are a whole allocation.
  void overwrite(const void* first, size_t bytes);

  /// Packs the allocations and their contents. Returns the nodes that fill those which hold only zeros.
  v1::Graph take();

 private:
  struct Entry {
    client::Allocation allocation;
    bool is_reached = false;
    bool has_input = false;
    bool is_overwritten = false;
  };

  Entry* find(std::uint64_t address);
  /// Nothing if it has never been written.
  std::optional<client::Payload> content_of(const client::Allocation& allocation);

  client::Packer& packer_;
  /// By address.
  std::vector<Entry> entries_;
  std::vector<Entry*> unpacked_;
  std::map<const void*, std::shared_ptr<BufferState>> buffers_;
};

}  // namespace sycl::detail
