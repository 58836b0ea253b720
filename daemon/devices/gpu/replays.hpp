// Launching many kernels in a row, as the driver's graphs where they recur.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "daemon/devices/gpu/loaded_kernel.hpp"
#include "daemon/devices/gpu/streams.hpp"
#include "kernels/gpu/arguments.hpp"

namespace tandem::daemon::gpu {

/// One grid of one kernel.
struct Call {
  std::shared_ptr<const LoadedKernel> kernel;
  GridShape shape;
  std::string arguments;
  kernels::GpuSlice slice;
};

void enqueue_call(Batch& batch, Call& call);

/// A launch costs the host some microseconds, which is more than a small kernel takes, while a graph of any length
/// costs about one launch. So a run of calls whose kernels and grids have come up several times is made into a graph,
/// and replayed with whatever arguments have changed. Thread-safe.
class Replays {
 public:
  explicit Replays(Context& context);
  ~Replays();

  /// In order. Throws DriverError, possibly after it has enqueued some.
  void enqueue(Batch& batch, std::span<Call> calls);

 private:
  class Graph;
  struct Entry {
    std::size_t hash;
    unsigned sightings;
    std::uint64_t last_use;
    /// Null until it has recurred. A batch holds it while it runs.
    std::shared_ptr<Graph> graph;
  };

  /// Null if the calls must be launched one by one.
  std::shared_ptr<Graph> graph_for(std::span<Call> calls);
  Entry* idle_entry(std::size_t hash);

  Context& context_;
  std::mutex mutex_;
  bool usable_;
  std::vector<Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace tandem::daemon::gpu
