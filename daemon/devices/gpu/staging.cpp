#include "daemon/devices/gpu/staging.hpp"

#include <algorithm>
#include <cstring>
#include <exception>
#include <thread>
#include <utility>

#include "support/clock.hpp"

namespace tandem::daemon::gpu {
namespace {

/// Waking a thread costs about as much as copying this.
constexpr std::size_t smallest_chunk = std::size_t{256} << 10;
constexpr std::size_t largest_chunk = std::size_t{2} << 20;
/// Mapped memory needs no chunks, but a small transfer should not wait long behind them.
constexpr std::size_t direct_chunk = std::size_t{4} << 20;
/// Enough to fill a PCIe 5 link both ways.
constexpr std::size_t most_threads = 12;

}  // namespace

struct Staging::Transfer {
  Work direction;
  char* host;
  DeviceAddress device;
  std::size_t bytes;
  /// Whether the GPU reaches the host's bytes where they lie.
  bool direct;
  std::size_t chunk_bytes;
  Completion done;
  // Guarded by the staging's mutex.
  std::size_t started_bytes = 0;
  std::size_t finished_bytes = 0;
  Outcome outcome = {};
};

struct Staging::Chunk {
  std::shared_ptr<Transfer> transfer;
  std::size_t offset;
  std::size_t bytes;
  std::shared_ptr<char> buffer = nullptr;
  /// Why there is no buffer.
  std::exception_ptr failure = nullptr;

  [[nodiscard]] std::size_t staged_bytes() const { return buffer ? bytes : 0; }

  /// Throws within the stream's operation, so that a failed chunk ends on the same path as any other.
  [[nodiscard]] char* pinned() const {
    if (failure) {
      std::rethrow_exception(failure);
    }
    return transfer->direct ? transfer->host + offset : buffer.get();
  }
};

Staging::Staging(Context& context, Streams& streams)
    : context_(context),
      streams_(streams),
      thread_count_(std::clamp<std::size_t>(std::thread::hardware_concurrency() * 3 / 4, 1, most_threads)),
      copiers_(thread_count_) {}

Staging::~Staging() {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return chunks_alive_ == 0; });
}

void Staging::transfer(Work direction, char* host, DeviceAddress device, std::size_t bytes, Completion done) {
  const bool direct = context_.maps(host, bytes);
  const std::size_t chunk_bytes =
      direct ? direct_chunk : std::clamp(bytes / thread_count_, smallest_chunk, largest_chunk);
  auto transfer =
      std::make_shared<Transfer>(Transfer{direction, host, device, bytes, direct, chunk_bytes, std::move(done)});
  Direction& queue = direction_of(direction);
  {
    const std::lock_guard lock(mutex_);
    // A small transfer is likely to have somebody waiting for it.
    queue.waiting.insert(bytes < smallest_chunk ? queue.waiting.begin() : queue.waiting.end(), std::move(transfer));
  }
  start_chunks(queue);
}

void Staging::start_chunks(Direction& direction) {
  const std::size_t most_in_flight = thread_count_ + 4;
  std::unique_lock lock(mutex_);
  while (direction.chunks_in_flight < most_in_flight && !direction.waiting.empty()) {
    const std::shared_ptr<Transfer> transfer = direction.waiting.front();
    Chunk chunk{transfer, transfer->started_bytes,
                std::min(transfer->chunk_bytes, transfer->bytes - transfer->started_bytes)};
    transfer->started_bytes += chunk.bytes;
    if (transfer->started_bytes == transfer->bytes) {
      direction.waiting.pop_front();
    }
    ++direction.chunks_in_flight;
    ++chunks_alive_;
    lock.unlock();
    start(std::move(chunk));
    lock.lock();
  }
}

void Staging::start(Chunk chunk) {
  try {
    chunk.buffer = chunk.transfer->direct ? nullptr : context_.pinned(chunk.bytes);
  } catch (const DriverError&) {
    chunk.failure = std::current_exception();
  }
  if (chunk.transfer->direction == Work::upload) {
    copy_somewhere(chunk.staged_bytes(), [this, chunk] { upload(chunk); });
  } else {
    download(chunk);
  }
}

void Staging::upload(const Chunk& chunk) {
  const std::uint64_t started = support::monotonic_nanoseconds();
  if (chunk.buffer) {
    std::memcpy(chunk.buffer.get(), chunk.transfer->host + chunk.offset, chunk.bytes);
  }
  const auto enqueue = [&](Batch& batch) {
    check(
        batch.driver->copy_to_device(chunk.transfer->device + chunk.offset, chunk.pinned(), chunk.bytes, batch.stream),
        "copy to the GPU");
  };
  streams_.submit(Work::upload, enqueue, [this, chunk = chunk, started](Outcome outcome) mutable {
    outcome.started = started;
    finish(std::move(chunk), std::move(outcome));
  });
}

void Staging::download(const Chunk& chunk) {
  const auto enqueue = [&](Batch& batch) {
    check(batch.driver->copy_to_host(chunk.pinned(), chunk.transfer->device + chunk.offset, chunk.bytes, batch.stream),
          "copy from the GPU");
  };
  streams_.submit(Work::download, enqueue, [this, chunk = chunk](Outcome outcome) mutable {
    const std::size_t bytes = chunk.staged_bytes();
    copy_somewhere(bytes, [this, chunk = std::move(chunk), outcome = std::move(outcome)]() mutable {
      if (outcome.succeeded() && chunk.buffer) {
        std::memcpy(chunk.transfer->host + chunk.offset, chunk.buffer.get(), chunk.bytes);
        outcome.ended = support::monotonic_nanoseconds();
      }
      finish(std::move(chunk), std::move(outcome));
    });
  });
}

void Staging::finish(Chunk chunk, Outcome outcome) {
  chunk.buffer.reset();
  Transfer& transfer = *chunk.transfer;
  std::unique_lock lock(mutex_);
  if (transfer.finished_bytes > 0) {
    outcome.started = std::min(outcome.started, transfer.outcome.started);
    outcome.ended = std::max(outcome.ended, transfer.outcome.ended);
  }
  if (transfer.outcome.succeeded()) {
    transfer.outcome = std::move(outcome);
  }
  transfer.finished_bytes += chunk.bytes;
  const bool last = transfer.finished_bytes == transfer.bytes;
  Direction& direction = direction_of(transfer.direction);
  --direction.chunks_in_flight;
  lock.unlock();

  start_chunks(direction);
  if (last) {
    transfer.done(std::move(transfer.outcome));
  }
  lock.lock();
  if (--chunks_alive_ == 0) {
    drained_.notify_all();
  }
}

void Staging::copy_somewhere(std::size_t bytes, std::function<void()> task) {
  if (bytes < smallest_chunk) {
    task();
    return;
  }
  copiers_.post(std::move(task));
}

}  // namespace tandem::daemon::gpu
