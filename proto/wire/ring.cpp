#include "wire/ring.hpp"

#include <fmt/core.h>
#include <google/protobuf/message_lite.h>
#include <immintrin.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "wire/limits.hpp"

namespace tandem::wire {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Length = std::uint32_t;

static_assert(sizeof(RingControl) == 512);

// A wait first spins, then spins and yields in case another thread needs this core, and then sleeps.
constexpr auto yield_after = 4us;
constexpr auto sleep_after = 60us;
constexpr auto sleep_after_long_spin = 1000us;
// The other side can tamper with the futex word and so swallow a wake-up. That must not hold a thread for ever.
constexpr Clock::duration longest_sleep = 10s;

void wake(Progress& progress) {
  if (progress.sleeping.exchange(0) != 0) {
    support::wake_all(progress.sleeping);
  }
}

std::uint32_t this_processor() { return support::current_processor() + 1; }

bool was_moved_here(const Progress& progress) {
  return progress.processor.load(std::memory_order_relaxed) == this_processor();
}

void advance(Progress& progress, std::atomic<std::uint64_t>& own_position, std::size_t bytes) {
  const std::uint64_t position = own_position.load(std::memory_order_relaxed) + bytes;
  own_position.store(position, std::memory_order_relaxed);
  if (!was_moved_here(progress)) {
    progress.processor.store(this_processor(), std::memory_order_relaxed);
  }
  progress.position = position;
  if (progress.sleeping != 0 && position >= progress.awaited) {
    wake(progress);
  }
}

void check_distance(std::uint64_t bytes, std::size_t capacity) {
  if (bytes > capacity) {
    throw std::runtime_error("a lane's position in shared memory is damaged");
  }
}

void check_length(std::size_t length) {
  if (length > max_message_bytes) {
    throw std::runtime_error(fmt::format("a message of {} bytes exceeds the limit of {}", length, max_message_bytes));
  }
}

void frame(const google::protobuf::MessageLite& message, Length length, void* destination) {
  std::memcpy(destination, &length, sizeof length);
  message.SerializeWithCachedSizesToArray(static_cast<std::uint8_t*>(destination) + sizeof length);
}

/// Repeats `wait` until it gives bytes, which it also fails to do when interrupted. Empty once the ring is closed.
template <typename Wait>
auto persist(const Ring& ring, Wait wait) {
  for (;;) {
    const bool closed_before = ring.closed();
    if (const auto bytes = wait(); !bytes.empty() || closed_before) {
      return bytes;
    }
  }
}

}  // namespace

void Ring::await(Progress& progress, std::uint64_t target, Side& side, Patience patience) const {
  if (patience && *patience <= 0ns) {
    return;
  }
  const auto over = [&] {
    return progress.position >= target || closed() || (side.interrupted && side.interrupted.exchange(false));
  };
  const auto start = Clock::now();
  const auto limit = patience.value_or(Clock::duration::max());
  for (auto waited = 0ns; waited < limit && !over(); waited = Clock::now() - start) {
    const bool may_spin = control_.published.crowded.load(std::memory_order_relaxed) == 0 && !was_moved_here(progress);
    if (may_spin && waited < yield_after) {
      _mm_pause();
    } else if (may_spin && waited < (control_.published.spins_longer != 0 ? sleep_after_long_spin : sleep_after)) {
      std::this_thread::yield();
    } else {
      progress.awaited = target;
      progress.sleeping = 1;
      const bool needless = over();
      if (!needless) {
        support::sleep_on(progress.sleeping, 1, std::min(limit - waited, longest_sleep));
      }
      progress.sleeping = 0;
      if (needless) {
        return;
      }
    }
  }
}

bool Ring::reader_wants_this_processor() const {
  return was_moved_here(control_.consumed) && control_.published.sleeping == 0;
}

std::size_t Ring::free_bytes() {
  known_consumed_ = control_.consumed.position;
  check_distance(write_position() - known_consumed_, capacity_);
  return capacity_ - (write_position() - known_consumed_);
}

std::span<std::byte> Ring::writable(std::size_t at_least, Patience patience) {
  std::size_t bytes = capacity_ - (write_position() - known_consumed_);
  if (bytes < std::max(at_least, capacity_ / 2)) {
    bytes = free_bytes();
  }
  if (bytes < at_least) {
    await(control_.consumed, write_position() + at_least - capacity_, writer_, patience);
    bytes = free_bytes();
  }
  return {at(write_position()), bytes < at_least || closed() ? 0 : bytes};
}

void Ring::publish(std::size_t bytes) { advance(control_.published, writer_.position, bytes); }

std::size_t Ring::bytes_from(std::uint64_t position) const {
  const std::uint64_t bytes = control_.published.position - position;
  check_distance(bytes, capacity_);
  return bytes;
}

std::span<const std::byte> Ring::readable(std::size_t at_least, Patience patience) {
  return readable_from(read_position(), at_least, patience);
}

std::span<const std::byte> Ring::readable_from(std::uint64_t position, std::size_t at_least, Patience patience) {
  std::size_t bytes = bytes_from(position);
  if (bytes < at_least) {
    await(control_.published, position + at_least, reader_, patience);
    bytes = bytes_from(position);
  }
  return {at(position), bytes < at_least ? 0 : bytes};
}

void Ring::consume(std::size_t bytes) { advance(control_.consumed, reader_.position, bytes); }

bool Ring::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    // Publishing in pieces lets the reader copy one while the next is written.
    const std::size_t piece = std::min(bytes.size(), capacity_ / 8);
    const auto space = persist(*this, [&] { return writable(piece); });
    if (space.empty()) {
      return false;
    }
    std::memcpy(space.data(), bytes.data(), piece);
    publish(piece);
    bytes = bytes.subspan(piece);
  }
  return true;
}

bool Ring::read(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const auto arrived = persist(*this, [&] { return readable(); });
    if (arrived.empty()) {
      return false;
    }
    const std::size_t piece = std::min({bytes.size(), arrived.size(), capacity_ / 8});
    std::memcpy(bytes.data(), arrived.data(), piece);
    consume(piece);
    bytes = bytes.subspan(piece);
  }
  return true;
}

bool Ring::write_message(const google::protobuf::MessageLite& message) {
  const std::size_t length = message.ByteSizeLong();
  check_length(length);
  const std::size_t framed_bytes = sizeof(Length) + length;
  if (framed_bytes > capacity_ / 2) {
    const auto framed = std::make_unique_for_overwrite<std::byte[]>(framed_bytes);
    frame(message, length, framed.get());
    return write({framed.get(), framed_bytes});
  }
  const auto space = persist(*this, [&] { return writable(framed_bytes); });
  if (space.empty()) {
    return false;
  }
  frame(message, length, space.data());
  publish(framed_bytes);
  return true;
}

bool Ring::read_message(google::protobuf::MessageLite& message) {
  Length length = 0;
  const auto arrived = persist(*this, [&] { return readable(sizeof length); });
  if (arrived.empty()) {
    return false;
  }
  std::memcpy(&length, arrived.data(), sizeof length);
  check_length(length);

  std::string long_copy;
  std::string& copy = length > capacity_ ? long_copy : message_copy_;
  if (sizeof length + length <= arrived.size()) {
    copy.assign(reinterpret_cast<const char*>(arrived.data()) + sizeof length, length);
    consume(sizeof length + length);
  } else {
    consume(sizeof length);
    copy.resize(length);
    if (!read(std::as_writable_bytes(std::span(copy)))) {
      return false;
    }
  }
  if (!message.ParseFromString(copy)) {
    throw std::runtime_error("malformed " + message.GetTypeName());
  }
  return true;
}

bool Ring::await_message(Patience patience) {
  Length length = 0;
  const auto arrived = readable(sizeof length, patience);
  if (arrived.empty()) {
    return false;
  }
  std::memcpy(&length, arrived.data(), sizeof length);
  const std::size_t wanted = std::min(sizeof length + length, capacity_ / 2);
  return wanted <= arrived.size() || !readable(wanted, patience).empty();
}

void Ring::interrupt_writer() {
  writer_.interrupted = true;
  wake(control_.consumed);
}

void Ring::interrupt_reader() {
  reader_.interrupted = true;
  wake(control_.published);
}

void Ring::close() {
  closed_ = true;
  control_.published.closed = 1;
  wake(control_.published);
  wake(control_.consumed);
}

bool Ring::closed() const { return closed_ || control_.published.closed != 0; }

Lanes Lanes::create_private() {
  Lanes lanes;
  const auto controls = std::make_shared<std::array<RingControl, capacities.size()>>();
  lanes.controls_ = controls;
  for (std::size_t lane = 0; lane < capacities.size(); ++lane) {
    lanes.rings_[lane] =
        std::make_unique<Ring>((*controls)[lane], support::looped_memory(capacities[lane]), capacities[lane]);
  }
  return lanes;
}

void Lanes::close() {
  for (const auto& ring : rings_) {
    ring->close();
  }
}

}  // namespace tandem::wire
