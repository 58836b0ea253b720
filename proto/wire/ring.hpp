// A lane's bytes in shared memory: one writer, one reader, possibly in different processes.
//
// Neither side trusts the other: positions found in shared memory are checked, and a span never leaves the ring. The
// other side can still change bytes while they are looked at, so a reader that must be safe copies them first.
//
// Layout of the memfd. The first page holds a 512-byte RingControl for each lane, in the order commands, replies,
// uploads, downloads. Their data follows in that order: 1, 1, 8 and 8 MiB, the windows of node.proto. Byte N of a lane
// lies at N modulo the ring's capacity. All starts as zeros.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "support/descriptor.hpp"
#include "support/platform/platform.hpp"

namespace google::protobuf {
class MessageLite;
}

namespace tandem::wire {

/// How long to wait; nothing means until there is progress or the ring is closed.
using Patience = std::optional<std::chrono::nanoseconds>;

/// How far one side has come, and how the other side waits for it. To sleep, the other side stores `awaited`, sets
/// `sleeping` to 1, looks at `position` again, and waits on the futex `sleeping`. Whoever moves `position` then looks
/// at `sleeping`, and only if that is set and `awaited` is reached clears it and wakes the futex.
struct Progress {
  alignas(128) std::atomic<std::uint64_t> position;
  alignas(128) std::atomic<std::uint64_t> awaited;
  std::atomic<std::uint32_t> sleeping;
  /// Used in `published` only: set when either side closes the ring.
  std::atomic<std::uint32_t> closed;
  /// Used in `published` only: set while kernels occupy every processor, so that waits sleep without spinning.
  std::atomic<std::uint32_t> crowded;
  /// Used in `published` only: set if processors are plentiful, so that waits spin for up to a millisecond.
  std::atomic<std::uint32_t> spins_longer;
  /// One more than the processor on which `position` was last moved, or 0. Nobody spins there: that would keep the very
  /// thread that is awaited from running, since Linux may ignore a yield.
  std::atomic<std::uint32_t> processor;
};

struct RingControl {
  Progress published;
  Progress consumed;
};

/// One thread at a time may write, and one at a time may read. Waits spin briefly and then sleep on a futex. Calls
/// throw std::runtime_error if the other side has stored an impossible position.
class Ring {
 public:
  /// `data` maps `capacity` bytes, a power of two, twice in a row so that spans never wrap.
  Ring(RingControl& control, support::Pages data, std::size_t capacity)
      : control_(control), capacity_(capacity), data_(std::move(data)) {}

  /// Free space, contiguous, at least `at_least` bytes; empty on time-out or once closed. Ask for at most half the
  /// capacity: a pump may keep a quarter occupied until more is written.
  std::span<std::byte> writable(std::size_t at_least = 1, Patience patience = {});
  void publish(std::size_t bytes);

  /// Unconsumed bytes, contiguous, at least `at_least` of them; empty on time-out, or if closed with fewer left.
  std::span<const std::byte> readable(std::size_t at_least = 1, Patience patience = {});
  /// Likewise, from an unconsumed position of the lane onwards. Another thread may consume earlier bytes meanwhile.
  std::span<const std::byte> readable_from(std::uint64_t position, std::size_t at_least = 1, Patience patience = {});
  void consume(std::size_t bytes);

  /// Copy any number of bytes, waiting as needed. False if the ring was closed first.
  bool write(std::span<const std::byte> bytes);
  bool read(std::span<std::byte> bytes);

  /// One length-prefixed message of any size up to the API's limit. Throws on a malformed or oversized one.
  bool write_message(const google::protobuf::MessageLite& message);
  bool read_message(google::protobuf::MessageLite& message);
  /// Waits until the next message has arrived, or as much of a very long one as the ring can be asked for.
  bool await_message(Patience patience = {});

  /// How many bytes have been published, and consumed, through this object.
  [[nodiscard]] std::uint64_t write_position() const { return writer_.position.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t read_position() const { return reader_.position.load(std::memory_order_relaxed); }

  /// From any thread: makes the present or else the next wait in `writable`, or in `readable`, time out. The calls
  /// that copy bytes or messages carry on.
  void interrupt_writer();
  void interrupt_reader();

  /// Tells both sides whether spinning would take time from kernels.
  void set_crowded(bool crowded) { control_.published.crowded.store(crowded ? 1 : 0, std::memory_order_relaxed); }
  void spin_longer() { control_.published.spins_longer = 1; }
  /// From any thread: whether the reader is awake, and last ran on the caller's processor.
  [[nodiscard]] bool reader_wants_this_processor() const;

  /// Wakes both sides, for good. What was published can still be read.
  void close();
  [[nodiscard]] bool closed() const;
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 private:
  /// What one side keeps out of the other's reach.
  struct alignas(128) Side {
    std::atomic<std::uint64_t> position = 0;
    std::atomic<bool> interrupted = false;
  };

  void await(Progress& progress, std::uint64_t target, Side& side, Patience patience) const;
  std::size_t free_bytes();
  [[nodiscard]] std::size_t bytes_from(std::uint64_t position) const;
  [[nodiscard]] std::byte* at(std::uint64_t position) const { return data_.get() + (position & (capacity_ - 1)); }

  RingControl& control_;
  std::size_t capacity_;
  support::Pages data_;
  std::atomic<bool> closed_ = false;
  Side writer_;
  /// The reader's position when the writer last looked, which spares it a cache miss for each message.
  alignas(128) std::uint64_t known_consumed_ = 0;
  Side reader_;
  std::string message_copy_;
};

/// The four rings of a job. Each end of a ring is used through one Lanes object for its whole life.
class Lanes {
 public:
  static constexpr std::array<std::size_t, 4> capacities{1 << 20, 1 << 20, 8 << 20, 8 << 20};

  /// Makes empty rings for this process alone, which have no descriptor. Windows has no others.
  static Lanes create_private();
  /// Makes empty rings in a new memfd that is sealed against resizing.
  static Lanes create();
  /// Maps the rings that another process created.
  explicit Lanes(support::Descriptor memory);

  Ring& commands() { return *rings_[0]; }
  Ring& replies() { return *rings_[1]; }
  Ring& uploads() { return *rings_[2]; }
  Ring& downloads() { return *rings_[3]; }
  [[nodiscard]] int descriptor() const { return memory_.get(); }
  void close();

 private:
  Lanes() = default;

  support::Descriptor memory_;
  std::shared_ptr<void> controls_;
  std::array<std::unique_ptr<Ring>, 4> rings_;
};

}  // namespace tandem::wire
