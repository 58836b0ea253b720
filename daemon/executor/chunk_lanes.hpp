// Bulk data, copied straight between a lane and the job's host memory by a thread for each direction.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "daemon/devices/device.hpp"
#include "daemon/executor/region.hpp"
#include "daemon/executor/work_queue.hpp"
#include "scheduler/ids.hpp"
#include "wire/limits.hpp"
#include "wire/ring.hpp"

namespace tandem::daemon {

/// A chunk waits in the lane until its node accepts or discards it. Thread-safe; no call waits.
class Uploads {
 public:
  /// Tells of a node's first chunk, from the lane's thread. The node may have been discarded meanwhile.
  using Arrival = std::function<void(scheduler::NodeId)>;

  Uploads(wire::Ring& lane, Arrival arrived);

  /// Nodes up to this one have been read, so a chunk for one of them that is not expected breaks the stream.
  void note_latest_node(scheduler::NodeId node) { latest_node_.store(node, std::memory_order_release); }
  /// The client may now send the node's bytes, at least one. Exactly one of the other two calls follows.
  void expect(scheduler::NodeId node, std::uint64_t bytes);
  void accept(scheduler::NodeId node, const Region& destination, Completion done);
  void discard(scheduler::NodeId node);

 private:
  struct Upload {
    std::uint64_t bytes = 0;
    std::uint64_t received = 0;
    std::uint64_t started = 0;
    bool decided = false;
    Region destination = {};
    /// Empty if the bytes are discarded.
    Completion done = {};
  };

  bool receive_chunk();
  Upload& await_expected(const wire::ChunkHeader& header);

  wire::Ring& lane_;
  Arrival arrived_;
  std::atomic<scheduler::NodeId> latest_node_{scheduler::no_node};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<scheduler::NodeId, Upload> expected_;
  std::jthread thread_;
};

/// Used inside the Monitor.
class Downloads {
 public:
  explicit Downloads(wire::Ring& lane) : lane_(lane) {}

  /// Puts a short download into an idle lane, or else returns false.
  bool send_at_once(scheduler::NodeId node, const Region& source);
  /// Does not wait. Completes once the last chunk is in the lane.
  void send(scheduler::NodeId node, const Region& source, Completion done);

 private:
  bool write_chunks(scheduler::NodeId node, const Region& source);

  wire::Ring& lane_;
  std::atomic<std::size_t> queued_ = 0;
  WorkQueue queue_{"tandem-download"};
};

}  // namespace tandem::daemon
