#include "daemon/executor/chunk_lanes.hpp"

#include "daemon/executor/broken_stream.hpp"
#include "support/clock.hpp"
#include "support/stream_copy.hpp"

namespace tandem::daemon {
namespace {

using scheduler::NodeId;

/// Small enough for the two sides of a lane to copy at the same time.
constexpr std::uint64_t piece_bytes = std::uint64_t{256} << 10;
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
    const std::uint64_t count = std::min({arrived.size(), end - upload.received, piece_bytes});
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

void Downloads::send(NodeId node, const Region& source, Completion done) {
  queue_.post([this, node, source, done = std::move(done)] {
    const std::uint64_t started = support::monotonic_nanoseconds();
    if (write_chunks(node, source)) {
      done({.started = started, .ended = support::monotonic_nanoseconds()});
    }
  });
}

bool Downloads::write_chunks(NodeId node, const Region& source) {
  for (std::uint64_t sent = 0; sent < source.bytes() && !lane_.closed();) {
    const wire::ChunkHeader header{number(node), std::min(piece_bytes, source.bytes() - sent)};
    if (const auto space = lane_.writable(sizeof header + header.bytes); !space.empty()) {
      std::memcpy(space.data(), &header, sizeof header);
      source.visit(sent, sent + header.bytes, [&](std::uint64_t at, std::span<std::byte> run) {
        support::stream_copy(&space[sizeof header + at - sent], run.data(), run.size());
      });
      lane_.publish(sizeof header + header.bytes);
      sent += header.bytes;
    }
  }
  return !lane_.closed();
}

}  // namespace tandem::daemon
