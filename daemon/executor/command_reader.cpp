#include "daemon/executor/command_reader.hpp"

#include <algorithm>
#include <cstring>
#include <thread>

#include "daemon/devices/gpu/gpu.hpp"
#include "support/clock.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

/// A window of long kernels waits longer for the commands that could be chained to them, which costs it a small part of
/// its time if none come.
constexpr std::chrono::nanoseconds shortest_pause = 100us;
constexpr std::chrono::nanoseconds longest_pause = 2ms;
constexpr int work_per_pause = 16;
constexpr int pauses_per_age = 10;
constexpr auto congestion_pause = 1ms;
/// The reader turns from commands to tasks, and back, after at most this much of either.
constexpr int commands_per_batch = 256;
constexpr std::chrono::nanoseconds task_time_per_batch = 500us;
constexpr int tasks_between_clock_reads = 8;

constexpr auto watch_interval = 4ms;
constexpr int quiet_intervals_before_sleep = 8;

using Length = std::uint32_t;

std::chrono::nanoseconds since(std::uint64_t time) {
  return std::chrono::nanoseconds(support::monotonic_nanoseconds() - time);
}

bool holds_whole_message(std::span<const std::byte> arrived) {
  Length length = 0;
  std::memcpy(&length, arrived.data(), sizeof length);
  return length <= arrived.size() - sizeof length;
}

}  // namespace

CommandReader::CommandReader(wire::Ring& lane, Engine& engine)
    : lane_(lane),
      engine_(engine),
      arena_(arena_memory_.data(), arena_memory_.size()),
      leader_("tandem-commands", [this] { lead(); }),
      deputy_("tandem-deputy", [this] { watch(); }) {}

void CommandReader::lead() {
  Pool& pool = engine_.pool();
  pool.become_keeper();
  std::unique_lock reading(reading_);
  while (read(pool.has_kept_task()) || pool.has_kept_task()) {
    if (pool.has_kept_task()) {
      run_kept_tasks(reading);
    }
  }
}

void CommandReader::run_kept_tasks(std::unique_lock<std::mutex>& reading) {
  reading.unlock();
  Pool& pool = engine_.pool();
  std::uint64_t started = 0;
  for (int count = 1; pool.has_kept_task() && !standing_in_; ++count) {
    ++task_steps_;
    if (!watching_ && !watching_.exchange(true)) {
      watching_.notify_one();
    }
    pool.run_kept_task();
    ++task_steps_;
    if (count == 1 && pool.has_kept_task()) {
      started = support::monotonic_nanoseconds();
    } else if (count % tasks_between_clock_reads == 0 && since(started) > task_time_per_batch) {
      break;
    }
  }
  engine_.flush_replies();
  if (!reading.try_lock()) {
    lane_.interrupt_reader();
    reading.lock();
  }
}

void CommandReader::watch() {
  for (;;) {
    watching_.wait(false);
    std::uint64_t seen = task_steps_;
    for (int quiet = 0; quiet < quiet_intervals_before_sleep;) {
      std::this_thread::sleep_for(watch_interval);
      const std::uint64_t before = std::exchange(seen, task_steps_);
      quiet = seen == before ? quiet + 1 : 0;
      if (seen == before && seen % 2 != 0) {
        stand_in(seen);
      }
    }
    watching_ = false;
    if (task_steps_ != seen) {
      watching_ = true;
    }
  }
}

void CommandReader::stand_in(std::uint64_t steps) {
  const std::unique_lock reading(reading_, std::try_to_lock);
  if (reading) {
    standing_in_ = true;
    engine_.pool().pass_on_kept_tasks();
    engine_.flush_replies();
    while (task_steps_ == steps && read(false)) {
    }
    standing_in_ = false;
  }
}

std::chrono::nanoseconds CommandReader::window_pause() const {
  return std::clamp(engine_.window_work() / work_per_pause, shortest_pause, longest_pause);
}

std::chrono::nanoseconds CommandReader::window_age() const { return pauses_per_age * window_pause(); }

wire::Patience CommandReader::time_to_close_window() const {
  if (!window_opened_) {
    return std::nullopt;
  }
  return std::min(window_pause() - since(last_arrival_), window_age() - since(*window_opened_));
}

void CommandReader::close_window() {
  window_opened_.reset();
  engine_.close_window();
}

bool CommandReader::read(bool hurried) {
  if (engine_.congested()) {
    close_window();
    if (!engine_.pool().has_kept_task()) {
      std::this_thread::sleep_for(congestion_pause);
    }
    return true;
  }
  if (!hurried && !window_opened_ && !engine_.pool().saturated() &&
      attend_to_gpus([this] { return !lane_.readable(sizeof(Length), 0ns).empty(); })) {
    return true;
  }
  const wire::Patience patience = time_to_close_window();
  const auto arrived = lane_.readable(sizeof(Length), hurried ? 0ns : patience);
  const bool overdue = arrived.empty() ? time_to_close_window().value_or(1ns) <= 0ns
                                       : window_opened_ && since(*window_opened_) >= window_age();
  if (overdue) {
    close_window();
  }
  return arrived.empty() ? !lane_.closed() : take_batch(arrived);
}

bool CommandReader::take_batch(std::span<const std::byte> arrived) {
  for (int count = 0; count < commands_per_batch && !arrived.empty() && !engine_.congested(); ++count) {
    if (!holds_whole_message(arrived)) {
      if (count > 0) {
        break;
      }
      // The rest of the message may be long in coming, and nothing must wait for it.
      close_window();
      engine_.pool().pass_on_kept_tasks();
      engine_.flush_replies();
    }
    if (!take_command()) {
      return false;
    }
    if (!window_opened_ && engine_.pool().has_kept_task()) {
      break;
    }
    arrived = lane_.readable(sizeof(Length), 0ns);
  }
  if (window_opened_) {
    last_arrival_ = support::monotonic_nanoseconds();
  }
  return true;
}

bool CommandReader::take_command() {
  auto& command = *google::protobuf::Arena::CreateMessage<v1::Command>(&arena_);
  if (!lane_.read_message(command)) {
    return false;
  }
  if (!engine_.take(command)) {
    window_opened_.reset();
  } else if (!window_opened_) {
    window_opened_ = support::monotonic_nanoseconds();
  }
  arena_.Reset();
  return true;
}

}  // namespace tandem::daemon
