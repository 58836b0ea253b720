#include "daemon/devices/gpu/streams.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "daemon/devices/cpu/spinning_lock.hpp"

namespace tandem::daemon::gpu {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t upload_stream = 0;
constexpr std::size_t download_stream = 1;
constexpr std::size_t first_compute_stream = 2;

/// How long the thread spins for an operation to end, and for the next to arrive once none is left.
constexpr auto busy_spin = 3ms;
constexpr auto idle_spin = 200us;
/// After that it sleeps for this fraction of the time waited so far, which bounds what sleeping adds.
constexpr int sleep_divisor = 64;
constexpr auto longest_sleep = 2ms;
/// A signal never comes after a fault, so the event is asked this often too.
constexpr auto fault_interval = 1ms;
constexpr auto longest_attendance = 1ms;
constexpr unsigned rounds_between_yields = 32;

std::atomic_ref<std::uint32_t> word_in(const std::shared_ptr<char>& pinned) {
  return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(pinned.get()));
}

/// All the process's Streams, for a thread that attends to them.
struct Registry {
  std::mutex mutex;
  std::vector<Streams*> all;
  std::atomic<bool> has_any{false};
  /// While it is set, their own threads stand back.
  alignas(128) std::atomic<bool> attended{false};
};

Registry& registry() {
  // Never destroyed: devices may still be at work when the process exits.
  static auto& one = *new Registry;
  return one;
}

}  // namespace

Streams::Streams(Context& context, std::function<void()> when_idle)
    : context_(context),
      when_idle_(std::move(when_idle)),
      streams_(first_compute_stream + context.enter().compute_streams()) {
  constexpr unsigned apart_from_default_stream = 0x1;
  for (Stream& stream : streams_) {
    StreamHandle handle = nullptr;
    check(context.enter()->create_stream(&handle, apart_from_default_stream), "create a stream");
    stream.handle = {handle, [&context](StreamHandle ended) { context.enter()->destroy_stream(ended); }};
    stream.signal_word = context.pinned(sizeof(std::uint32_t));
    word_in(stream.signal_word) = 0;
  }
  watcher_ = std::thread([this] { watch(); });
  const std::lock_guard lock(registry().mutex);
  registry().all.push_back(this);
  registry().has_any = true;
}

Streams::~Streams() {
  {
    const std::lock_guard lock(registry().mutex);
    std::erase(registry().all, this);
  }
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  watcher_.join();
  for (const std::vector<EventHandle>& events : spare_events_) {
    for (EventHandle event : events) {
      context_.enter()->destroy_event(event);
    }
  }
}

void Streams::submit(Work work, const std::function<void(Batch&)>& enqueue, Completion done) {
  Operation operation;
  operation.done = std::move(done);
  const std::size_t index = choose(work);
  const std::lock_guard in_order(streams_[index].order);
  operation.submitted = Clock::now();
  if (failed_) {
    operation.outcome = {v1::ERROR_CODE_DEVICE, "the GPU failed earlier in this job: " + failure_};
  } else {
    try {
      enqueue_between_events(work, index, enqueue, operation);
    } catch (const DriverError& error) {
      fail(explain(error.status()));
    }
  }
  const auto lock = lock_spinning(mutex_);
  streams_[index].pending.push_back(std::move(operation));
  ++streams_[index].pending_count;
  ++submissions_;
  wake_.notify_one();
}

void Streams::end_lap(Batch& batch) { batch.laps.push_back(record_event(batch, true)); }

bool Streams::busy() const {
  return std::ranges::any_of(streams_, [](const Stream& stream) { return stream.pending_count > 0; });
}

std::size_t Streams::choose(Work work) {
  if (work != Work::compute && work != Work::timed_compute) {
    return work == Work::download ? download_stream : upload_stream;
  }
  // A stream whose oldest operation is young is the less likely to be stuck behind a long kernel.
  const auto less_busy = [](const Stream& left, const Stream& right) {
    if (left.pending.size() != right.pending.size() || left.pending.empty()) {
      return left.pending.size() < right.pending.size();
    }
    return left.pending.front().submitted > right.pending.front().submitted;
  };
  const auto lock = lock_spinning(mutex_);
  return std::min_element(streams_.begin() + first_compute_stream, streams_.end(), less_busy) - streams_.begin();
}

/// Throws only if the operation cannot be followed, which is the end of the GPU.
void Streams::enqueue_between_events(Work work, std::size_t index, const std::function<void(Batch&)>& enqueue,
                                     Operation& operation) {
  Batch batch{context_.enter(), streams_[index].handle.get(), index};
  const bool timed = work == Work::timed_compute;
  if (timed) {
    end_lap(batch);
  }
  try {
    enqueue(batch);
  } catch (const std::exception&) {
    operation.outcome = outcome_of_exception();
  }
  operation.held = std::move(batch.held);
  operation.laps = std::move(batch.laps);
  if (Stream& stream = streams_[index];
      !timed && batch.driver.enqueue_signal(batch.stream, stream.signal_word.get(), ++stream.signals)) {
    operation.end.signal = stream.signals;
  }
  operation.end.event = record_event(batch, timed);
  if (work == Work::preparation) {
    for (const Stream& other : streams_) {
      if (other.handle.get() != batch.stream) {
        check(batch.driver->wait_for_event(other.handle.get(), operation.end.event, 0), "order two streams");
      }
    }
  }
}

EventHandle Streams::record_event(const Batch& batch, bool timed) {
  constexpr unsigned without_timing = 0x2;
  const Driver& driver = batch.driver;
  EventHandle event = nullptr;
  {
    const auto lock = lock_spinning(mutex_);
    if (std::vector<EventHandle>& spare = spare_events_[timed]; !spare.empty()) {
      event = spare.back();
      spare.pop_back();
    }
  }
  if (event == nullptr) {
    check(driver->create_event(&event, timed ? 0 : without_timing), "create an event");
  }
  if (const int result = driver->record_event(event, batch.stream); result != status::success) {
    driver->destroy_event(event);
    throw DriverError(result, "record an event");
  }
  return event;
}

void Streams::fail(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (!failed_) {
    failure_ = reason;
    failed_ = true;
  }
}

void Streams::watch() {
  // By default each sleep lasts 50 microseconds longer than asked.
  prctl(PR_SET_TIMERSLACK, 1000UL);
  std::uint64_t seen = 0;
  Clock::time_point last_change = Clock::now();
  do {
    const std::uint64_t submissions = submissions_;
    bool changed = std::exchange(seen, submissions) != submissions;
    if (std::optional<Operation> ended = registry().attended ? std::nullopt : take_ended()) {
      ended->done(std::move(ended->outcome));
      changed = true;
    }
    if (changed) {
      last_change = Clock::now();
    } else {
      std::this_thread::yield();
    }
  } while (pause(seen, Clock::now() - last_change));
}

int Streams::query(Stream& stream, const End& end) const {
  if (end.signal) {
    if (static_cast<std::int32_t>(word_in(stream.signal_word) - *end.signal) >= 0) {
      return status::success;
    }
    const Clock::time_point now = Clock::now();
    if (now - stream.last_query < fault_interval) {
      return status::not_ready;
    }
    stream.last_query = now;
  }
  return context_.enter()->query_event(end.event);
}

bool Streams::attend(const std::function<bool()>& has_news) {
  Registry& open = registry();
  if (!open.has_any) {
    return false;
  }
  std::optional<Operation> ended;
  std::unique_lock lock(open.mutex);
  const auto is_busy = [&] { return std::ranges::any_of(open.all, &Streams::busy); };
  const auto take_from = [&](Streams* streams) { return (ended = streams->take_ended()).has_value(); };
  if (!is_busy()) {
    return false;
  }
  open.attended = true;
  const Clock::time_point started = Clock::now();
  for (unsigned round = 1; std::ranges::none_of(open.all, take_from) && !has_news(); ++round) {
    if (round % rounds_between_yields == 0) {
      if (!is_busy() || Clock::now() - started > longest_attendance) {
        break;
      }
      std::this_thread::yield();
    }
  }
  open.attended = false;
  lock.unlock();
  if (ended) {
    ended->done(std::move(ended->outcome));
  }
  return ended.has_value();
}

std::optional<Streams::Operation> Streams::take_ended() {
  if (!busy()) {
    return std::nullopt;
  }
  const std::unique_lock alone(polling_, std::try_to_lock);
  for (std::size_t count = 0; alone && count < streams_.size(); ++count) {
    next_polled_ = next_polled_ + 1 < streams_.size() ? next_polled_ + 1 : 0;
    if (std::optional<Operation> ended = take_ended(streams_[next_polled_])) {
      return ended;
    }
  }
  return std::nullopt;
}

std::optional<Streams::Operation> Streams::take_ended(Stream& stream) {
  if (stream.pending_count == 0) {
    return std::nullopt;
  }
  if (!stream.awaited) {
    const auto lock = lock_spinning(mutex_);
    stream.awaited = stream.pending.front().end;
  }
  bool succeeded = false;
  if (!failed_) {
    const int result = query(stream, *stream.awaited);
    if (result == status::not_ready) {
      return std::nullopt;
    }
    succeeded = result == status::success;
    if (!succeeded) {
      fail(explain(result));
    }
  }

  stream.awaited.reset();
  auto lock = lock_spinning(mutex_);
  Operation operation = std::move(stream.pending.front());
  stream.pending.pop_front();
  --stream.pending_count;
  lock.unlock();
  if (succeeded) {
    time(operation, stream);
  } else if (operation.outcome.succeeded()) {
    operation.outcome = {v1::ERROR_CODE_DEVICE, "the GPU failed in this work or in work beside it: " + failure_};
  }
  lock = lock_spinning(mutex_);
  std::vector<EventHandle>& spare = spare_events_[operation.laps.empty() ? 0 : 1];
  spare.insert(spare.end(), operation.laps.begin(), operation.laps.end());
  if (operation.end.event != nullptr) {
    spare.push_back(operation.end.event);
  }
  lock.unlock();

  // What the operation held is free for the work that its end starts.
  operation.held.clear();
  return operation;
}

/// Where the GPU's clock gives the duration, the moment when the end was seen places it on the host's.
void Streams::time(Operation& operation, Stream& stream) const {
  const Clock::time_point ended = Clock::now();
  Clock::time_point started = std::max(operation.submitted, std::exchange(stream.free_since, ended));
  std::vector<double>& shares = operation.outcome.shares;
  for (std::size_t lap = 0; lap < operation.laps.size(); ++lap) {
    EventHandle end = lap + 1 < operation.laps.size() ? operation.laps[lap + 1] : operation.end.event;
    float milliseconds = 0;
    if (context_.enter()->get_elapsed_time(&milliseconds, operation.laps[lap], end) != status::success) {
      shares.clear();
      break;
    }
    shares.push_back(milliseconds * 1e6);
  }
  if (!shares.empty()) {
    const std::chrono::duration<double, std::nano> duration(std::reduce(shares.begin(), shares.end()));
    started = std::clamp(ended - std::chrono::round<Clock::duration>(duration), operation.submitted, ended);
  }
  operation.outcome.started = std::chrono::nanoseconds(started.time_since_epoch()).count();
  operation.outcome.ended = std::chrono::nanoseconds(ended.time_since_epoch()).count();
}

bool Streams::pause(std::uint64_t submissions_seen, Clock::duration waited) {
  if (waited < (busy() ? busy_spin : idle_spin)) {
    return true;
  }
  const auto has_news = [&] { return submissions_ != submissions_seen; };
  std::unique_lock lock(mutex_);
  if (busy()) {
    wake_.wait_for(lock, std::min<Clock::duration>(waited / sleep_divisor, longest_sleep), has_news);
    return true;
  }
  lock.unlock();
  when_idle_();
  lock.lock();
  wake_.wait(lock, [&] { return has_news() || stopping_; });
  return has_news();
}

}  // namespace tandem::daemon::gpu
