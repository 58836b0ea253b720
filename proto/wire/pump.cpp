#include "wire/pump.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <future>

namespace tandem::wire {
namespace {

constexpr std::size_t max_segment_bytes = std::size_t{1} << 20;
// Small enough to stay in the cache between its copies, and for several to be under way in any window.
constexpr std::size_t segment_bytes = std::size_t{256} << 10;

/// Calls `action` on leaving the scope, by an exception too.
class Finally {
 public:
  explicit Finally(const std::function<void()>& action) : action_(action) {}
  Finally(const Finally&) = delete;
  ~Finally() { action_(); }

 private:
  std::function<void()> action_;
};

}  // namespace

void Pump::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  if (cancel_present_ != nullptr) {
    (*cancel_present_)();
  }
}

bool Pump::attached() const {
  const std::scoped_lock lock(mutex_);
  return cancel_present_ != nullptr;
}

void Pump::take_turn(const std::function<void()>& cancel, const std::function<void()>& carry) {
  {
    std::unique_lock lock(mutex_);
    const std::uint64_t turn = ++newest_turn_;
    if (cancel_present_ != nullptr) {
      (*cancel_present_)();
    }
    changed_.notify_all();
    changed_.wait(lock, [&] { return cancel_present_ == nullptr || turn != newest_turn_; });
    if (stopped_ || turn != newest_turn_) {
      return;
    }
    cancel_present_ = &cancel;
  }
  const Finally leave([this] {
    const std::scoped_lock lock(mutex_);
    cancel_present_ = nullptr;
    changed_.notify_all();
  });
  carry();
}

void LaneSender::serve(SendingCall& call, const v1::Acknowledgement& first) {
  std::atomic<bool> over = false;
  const auto interrupt = [&] {
    over = true;
    ring_.interrupt_reader();
  };
  const std::function<void()> cancel = [&] {
    interrupt();
    call.cancel();
  };
  take_turn(cancel, [&] {
    acknowledge(first.received());
    // Only a read notices that an idle call has broken, so reading has a thread of its own.
    auto reading = std::async(std::launch::async, [&] {
      const Finally stop_sending(interrupt);
      for (v1::Acknowledgement acknowledgement; call.read(acknowledgement);) {
        acknowledge(acknowledgement.received());
      }
    });
    try {
      send_segments(call, over);
    } catch (...) {
      call.cancel();
      throw;
    }
    // A call that broke is left uncancelled, so that its status can still be had.
    if (ring_.closed()) {
      call.cancel();
    }
    reading.get();
  });
}

bool LaneSender::call(SendingCall& call, const v1::LaneKey& key) {
  v1::Segment greeting;
  *greeting.mutable_key() = key;
  v1::Acknowledgement first;
  bool answered = false;
  take_turn([&] { call.cancel(); }, [&] { answered = call.write(greeting) && call.read(first); });
  if (answered) {
    serve(call, first);
  }
  return answered;
}

void LaneSender::acknowledge(std::uint64_t received) {
  if (received < ring_.read_position() || received > furthest_sent_) {
    throw LaneError(fmt::format("{} bytes of a lane were acknowledged, but {} were sent and {} acknowledged before",
                                received, furthest_sent_.load(), ring_.read_position()));
  }
  ring_.consume(received - ring_.read_position());
}

void LaneSender::send_segments(SendingCall& call, const std::atomic<bool>& over) {
  v1::Segment segment;
  for (std::uint64_t position = 0; !over;) {
    position = std::max(position, ring_.read_position());
    const bool closed_before = ring_.closed();
    const auto fresh = ring_.readable_from(position);
    if (fresh.empty()) {
      if (closed_before) {
        return;
      }
      continue;
    }
    segment.set_offset(position);
    segment.mutable_data()->assign(reinterpret_cast<const char*>(fresh.data()), std::min(fresh.size(), segment_bytes));
    position += segment.data().size();
    furthest_sent_ = std::max(furthest_sent_.load(), position);
    if (!call.write(segment)) {
      return;
    }
  }
}

void LaneReceiver::serve(ReceivingCall& call, const v1::Segment& first) { receive(call, {}, first); }

void LaneReceiver::call(ReceivingCall& call, const v1::LaneKey& key) {
  v1::Acknowledgement greeting;
  *greeting.mutable_key() = key;
  receive(call, std::move(greeting), {});
}

void LaneReceiver::receive(ReceivingCall& call, v1::Acknowledgement acknowledgement, v1::Segment segment) {
  std::atomic<bool> over = false;
  const auto cancel = [&] {
    over = true;
    ring_.interrupt_writer();
    call.cancel();
  };
  const auto acknowledge = [&] {
    acknowledgement.set_received(ring_.write_position());
    // If this fails, segments that came before the break can still be read, and the read then fails in turn.
    call.write(acknowledgement);
    acknowledgement.clear_key();
  };
  take_turn(cancel, [&] {
    acknowledge();
    while (store(segment, over)) {
      if (ring_.write_position() - acknowledgement.received() >= ring_.capacity() / 4) {
        acknowledge();
      }
      if (!call.read(segment)) {
        return;
      }
    }
  });
}

bool LaneReceiver::store(const v1::Segment& segment, const std::atomic<bool>& over) {
  std::string_view data = segment.data();
  if (data.size() > max_segment_bytes) {
    throw LaneError(fmt::format("a segment of {} bytes exceeds the limit of {}", data.size(), max_segment_bytes));
  }
  if (segment.offset() > ring_.write_position()) {
    throw LaneError(fmt::format("a segment starts at byte {} of its lane, but only {} bytes have arrived",
                                segment.offset(), ring_.write_position()));
  }
  data.remove_prefix(std::min(data.size(), ring_.write_position() - segment.offset()));
  while (!over && !ring_.closed()) {
    if (data.empty()) {
      return true;
    }
    const auto space = ring_.writable(std::min(data.size(), ring_.capacity() / 8));
    const std::size_t piece = std::min(data.size(), space.size());
    std::memcpy(space.data(), data.data(), piece);
    ring_.publish(piece);
    data.remove_prefix(piece);
  }
  return false;
}

}  // namespace tandem::wire
