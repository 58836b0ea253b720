// A lane's bytes in shared memory: one writer, one reader, possibly in different processes.
//
// Neither side trusts the other: positions found in shared memory are checked, and a span never leaves the ring. The
// other side can still change bytes while they are looked at, so a reader that must be safe copies them first.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "support/descriptor.hpp"

namespace google::protobuf {
class MessageLite;
}

namespace tandem::wire {

/// How long to wait; nothing means until there is progress or the ring is closed.
using Patience = std::optional<std::chrono::nanoseconds>;

/// One thread at a time may write, and one at a time may read. Waits spin briefly and then sleep on a futex.
class Ring {
 public:
  /// Free space, contiguous, at least `at_least` bytes; empty on time-out or once closed.
  std::span<std::byte> writable(std::size_t at_least = 1, Patience patience = {});
  void publish(std::size_t bytes);

  /// Unconsumed bytes, contiguous, at least `at_least` of them; empty on time-out, or if closed with fewer left.
  std::span<const std::byte> readable(std::size_t at_least = 1, Patience patience = {});
  void consume(std::size_t bytes);

  /// Copy any number of bytes, waiting as needed. False if the ring was closed first.
  bool write(std::span<const std::byte> bytes);
  bool read(std::span<std::byte> bytes);

  /// One length-prefixed message of any size up to the API's limit. Throws on a malformed or oversized one.
  bool write_message(const google::protobuf::MessageLite& message);
  bool read_message(google::protobuf::MessageLite& message);

  /// Wakes both sides, for good. What was published can still be read.
  void close();
  [[nodiscard]] bool closed() const;
  [[nodiscard]] std::size_t capacity() const;
};

/// The four rings of a job, in one memfd.
class Lanes {
 public:
  /// Makes empty rings in a new memfd that is sealed against resizing.
  static Lanes create();
  /// Maps the rings that another process created.
  explicit Lanes(support::Descriptor memory);

  Ring& commands();
  Ring& replies();
  Ring& uploads();
  Ring& downloads();
  [[nodiscard]] int descriptor() const;
  void close();
};

}  // namespace tandem::wire
