#include "daemon/executor/chunk_lanes.hpp"

#include "daemon/executor/broken_stream.hpp"
#include "support/clock.hpp"
#include "support/stream_copy.hpp"
#include "wire/chunks.hpp"

namespace tandem::daemon {
namespace {

using scheduler::NodeId;

/// Nothing announces a node that is no upload, so a chunk that came before its node looks again this often.
constexpr std::chrono::milliseconds recheck_interval{100};

}  // namespace

Uploads::Uploads(wire::Ring& lane, Arrival arrived)
    : lane_(lane), arrived_(std::move(arrived)), thread_([this] {
        pthread_setname_np(pthread_self(), "tandem-upload");
        while (receive_chunk()) {
        }
      }) {}

void Uploads::expect(NodeId node, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  expected_.emplace(node, Upload{.bytes = bytes});
  changed_.notify_one();
}

void Uploads::accept(NodeId node, const Region& destination, Completion done) {
  const std::lock_guard lock(mutex_);
  Upload& upload = expected_.at(node);
  upload.decided = true;
  upload.destination = destination;
  upload.done = std::move(done);
  changed_.notify_one();
}

void Uploads::discard(NodeId node) { accept(node, {}, nullptr); }

Uploads::Upload& Uploads::await_expected(const wire::ChunkHeader& header) {
  const NodeId node{header.node};
  std::unique_lock lock(mutex_);
  while (!expected_.contains(node)) {
    if (node <= latest_node_.load(std::memory_order_acquire)) {
      broken_stream("a chunk came for node {}, which expects none", header.node);
    }
    changed_.wait_for(lock, recheck_interval);
  }
  Upload& upload = expected_.at(node);
  if (header.bytes > upload.bytes - upload.received) {
    broken_stream("the chunks of node {} hold more than its {} bytes", header.node, upload.bytes);
  }
  if (!upload.decided) {
    lock.unlock();
    arrived_(node);
    lock.lock();
    changed_.wait(lock, [&] { return upload.decided; });
    upload.started = support::monotonic_nanoseconds();
  }
  return upload;
}

bool Uploads::receive_chunk() {
  wire::ChunkHeader header{};
  if (!lane_.read(std::as_writable_bytes(std::span(&header, 1)))) {
    return false;
  }
  if (header.bytes > wire::max_chunk_bytes) {
    broken_stream("a chunk of {} bytes exceeds the limit of {}", header.bytes, wire::max_chunk_bytes);
  }
  Upload& upload = await_expected(header);
  for (const std::uint64_t end = upload.received + header.bytes; upload.received < end;) {
    const auto arrived = lane_.readable();
    if (arrived.empty() && lane_.closed()) {
      return false;
    }
    const std::uint64_t count = std::min({arrived.size(), end - upload.received, wire::chunk_bytes});
    if (upload.done) {
      upload.destination.visit(upload.received, upload.received + count,
                               [&](std::uint64_t at, std::span<std::byte> run) {
                                 support::stream_copy(run.data(), &arrived[at - upload.received], run.size(),
                                                      support::stores_for(upload.bytes));
                               });
    }
    lane_.consume(count);
    upload.received += count;
  }
  if (upload.received == upload.bytes) {
    std::unique_lock lock(mutex_);
    const Upload ended = std::move(expected_.extract(NodeId{header.node}).mapped());
    lock.unlock();
    if (ended.done) {
      ended.done({.started = ended.started, .ended = support::monotonic_nanoseconds()});
    }
  }
  return true;
}

bool Downloads::send_at_once(NodeId node, const Region& source) {
  return queued_ == 0 && wire::takes_directly(lane_, source.bytes()) && write_chunks(node, source);
}

void Downloads::send(NodeId node, const Region& source, Completion done) {
  ++queued_;
  queue_.post([this, node, source, done = std::move(done)] {
    const std::uint64_t started = support::monotonic_nanoseconds();
    const bool sent = write_chunks(node, source);
    --queued_;
    if (sent) {
      done({.started = started, .ended = support::monotonic_nanoseconds()});
    }
  });
}

bool Downloads::write_chunks(NodeId node, const Region& source) {
  return wire::write_chunks(lane_, number(node), source.bytes(), [&](std::uint64_t first, std::span<std::byte> space) {
    source.visit(first, first + space.size(), [&](std::uint64_t at, std::span<std::byte> run) {
      support::stream_copy(&space[at - first], run.data(), run.size());
    });
  });
}

}  // namespace tandem::daemon
