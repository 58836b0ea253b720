#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "daemon/devices/gpu/streams.hpp"
#include "daemon/devices/gpu/workers.hpp"

namespace tandem::daemon::gpu {

/// Moves data between ordinary host memory and a GPU. Thread-safe.
///
/// A driver copies from unpinned memory slowly and blocks meanwhile. Here a transfer is cut into chunks that pass
/// through pinned buffers, so that several threads fill or empty some while the GPU copies others. Memory that the
/// Context maps needs no buffers. Each direction serves large transfers in order. Small ones go first, and are copied
/// without a change of thread.
class Staging {
 public:
  Staging(Context& context, Streams& streams);
  /// Waits for all transfers.
  ~Staging();

  /// `direction` is Work::upload or Work::download.
  void transfer(Work direction, char* host, DeviceAddress device, std::size_t bytes, Completion done);

 private:
  struct Transfer;
  struct Chunk;

  struct Direction {
    /// Transfers with chunks left to start.
    std::deque<std::shared_ptr<Transfer>> waiting;
    std::size_t chunks_in_flight = 0;
  };

  Direction& direction_of(Work work) { return directions_[work == Work::upload ? 0 : 1]; }
  void start_chunks(Direction& direction);
  void start(Chunk chunk);
  void upload(const Chunk& chunk);
  void download(const Chunk& chunk);
  void finish(Chunk chunk, Outcome outcome);
  void copy_somewhere(std::size_t bytes, std::function<void()> task);

  Context& context_;
  Streams& streams_;
  const std::size_t thread_count_;

  std::mutex mutex_;
  std::condition_variable drained_;
  std::array<Direction, 2> directions_;
  /// Chunks that are in flight or still reporting their end.
  std::size_t chunks_alive_ = 0;
  Workers copiers_;
};

}  // namespace tandem::daemon::gpu
