#include "daemon/front/sharing/keeper.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/front/identity/audit.hpp"
#include "daemon/worker/test_devices.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

constexpr auto shortest_test_interval = 5s;
constexpr auto sensor_interval = 1s;
constexpr auto retirement_age = 10min;
constexpr int most_doublings = 5;

}  // namespace

Keeper::Keeper(const JobContext& context, std::size_t device, std::function<void(bool)> on_change)
    : context_(context), device_(device), on_change_(std::move(on_change)) {
  state_.untested = !is_test_device(context.device(device).info());
  thread_ = std::thread([this] { run(); });
}

Keeper::~Keeper() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  stop_.ring();
  thread_.join();
}

Keeper::State Keeper::state() const {
  const Lock lock(mutex_);
  return state_;
}

void Keeper::admit() {
  const Lock lock(mutex_);
  if (state_.untested && tests_begun_ == 0) {
    next_test_ = Clock::now();
    changed_.notify_all();
  }
}

void Keeper::scrub(bool memory_freed) {
  const Lock lock(mutex_);
  state_.scrubbing = true;
  memory_freed_ = memory_freed;
  changed_.notify_all();
}

void Keeper::suspect() {
  const Lock lock(mutex_);
  if (state_.failure.empty()) {
    next_test_ = std::min(next_test_, last_test_ + shortest_test_interval);
    changed_.notify_all();
  }
}

void Keeper::request_sensors() {
  const Lock lock(mutex_);
  if (Clock::now() >= sensors_read_ + sensor_interval) {
    sensors_wanted_ = true;
    changed_.notify_all();
  }
}

void Keeper::disable(const std::string& reason) {
  Lock lock(mutex_);
  state_.disabled = reason;
  announce(lock);
}

std::string Keeper::examine() {
  Lock lock(mutex_);
  const std::uint64_t test = tests_begun_ + 1;
  next_test_ = Clock::now();
  changed_.notify_all();
  changed_.wait(lock, [&] { return tests_ended_ >= test || stopping_; });
  return state_.failure;
}

void Keeper::await_sensors(Clock::time_point deadline) {
  Lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return !sensors_wanted_; });
}

void Keeper::announce(Lock& lock) {
  // Repeated if another thread changed the state meanwhile, so that the last word is the true one.
  for (std::optional<bool> told; told != state_.outage().empty();) {
    told = state_.outage().empty();
    lock.unlock();
    on_change_(*told);
    lock.lock();
  }
}

Clock::time_point Keeper::retest_time() const {
  return failures_in_a_row_ == 0
             ? never
             : last_test_ + context_.config->retest_time * (1 << std::min(failures_in_a_row_ - 1, most_doublings));
}

void Keeper::reconsider() {
  const Lock lock(mutex_);
  changed_.notify_all();
}

void Keeper::run() {
  Lock lock(mutex_);
  while (!stopping_) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point test_due = std::min(next_test_, retest_time());
    if (state_.scrubbing) {
      run_scrub(lock);
    } else if (now >= test_due) {
      run_test(lock);
    } else if (now >= retirement_) {
      retirement_ = never;
      lock.unlock();
      process_.reset();
      lock.lock();
    } else if (sensors_wanted_) {
      state_.sensors = ask(lock, KeeperRequest::TASK_READ_SENSORS);
      sensors_read_ = Clock::now();
      sensors_wanted_ = false;
      changed_.notify_all();
    } else if (const Clock::time_point next = std::min(test_due, retirement_); next == never) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, next);
    }
  }
}

void Keeper::run_scrub(Lock& lock) {
  const std::string failure = ask(lock, KeeperRequest::TASK_SCRUB, memory_freed_).failure();
  if (failure.empty()) {
    ++state_.scrubs;
  } else if (!stopping_) {
    log_warning(fmt::format("{} could not be scrubbed, and is tested: {}", context_.device_name(device_), failure));
    run_test(lock);
  }
  state_.scrubbing = false;
  announce(lock);
}

void Keeper::run_test(Lock& lock) {
  next_test_ = never;
  ++tests_begun_;
  std::string failure = ask(lock, KeeperRequest::TASK_SELF_TEST).failure();
  // Otherwise a device could come back with what a failed scrub left there.
  if (failure.empty() && (state_.scrubbing || !state_.failure.empty())) {
    failure = ask(lock, KeeperRequest::TASK_SCRUB, true).failure();
  }
  last_test_ = Clock::now();
  if (stopping_) {
    return;
  }

  if (failure.empty() != state_.failure.empty()) {
    state_.failures += failure.empty() ? 0 : 1;
    Audit::record(failure.empty() ? "allow" : "deny", "device_service", "tandemd",
                  fmt::format("device={} reason={:?}", device_, failure.empty() ? "it passed its self-test" : failure));
  }
  if (std::exchange(state_.untested, false)) {
    retirement_ = last_test_;
  }
  if (failure.empty()) {
    state_.failure.clear();
    failures_in_a_row_ = 0;
  } else {
    state_.failure =
        fmt::format("{} failed its self-test and is out of service: {}", context_.device_name(device_), failure);
    ++failures_in_a_row_;
  }
  announce(lock);
  ++tests_ended_;
  changed_.notify_all();
}

KeeperReply Keeper::ask(Lock& lock, KeeperRequest::Task task, bool memory_freed) {
  KeeperRequest request;
  request.set_task(task);
  request.set_memory_freed(memory_freed);
  if (task != KeeperRequest::TASK_READ_SENSORS || retirement_ == never) {
    retirement_ = Clock::now() + retirement_age;
  }
  lock.unlock();
  KeeperReply reply;
  try {
    if (!process_ || process_->has_ended()) {
      process_.emplace(context_, device_);
    }
    reply = process_->ask(request, context_.config->self_test_time, stop_.descriptor());
  } catch (const std::exception& error) {
    reply.set_failure(error.what());
    process_.reset();
  }
  lock.lock();
  return reply;
}

}  // namespace tandem::daemon
