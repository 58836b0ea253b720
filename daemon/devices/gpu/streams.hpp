// A GPU's streams, and the thread that notices when work on them ends.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "daemon/devices/gpu/context.hpp"

namespace tandem::daemon::gpu {

/// Work of different kinds overlaps, and so do several pieces of compute work.
enum class Work : std::uint8_t {
  compute,
  /// Timed by the GPU's own clock, which costs some microseconds. Other work is timed as the host sees it.
  timed_compute,
  upload,
  download,
  /// Ends before anything starts that is submitted later. It must be brief.
  preparation,
};

/// Where one operation puts its calls.
struct Batch {
  Driver& driver;
  StreamHandle stream;
  /// Below Streams::count(). One batch at a time is open on a stream, and a stream runs its batches in order.
  std::size_t stream_index;
  /// Kept until the operation has ended.
  std::vector<std::shared_ptr<const void>> held = {};
  /// For Work::timed_compute: the events at its start and after each lap.
  std::vector<EventHandle> laps = {};
};

/// Thread-safe.
///
/// The thread polls: a driver's blocking wait serves one stream only, wakes late, and may never return after a
/// fault. It spins while work is young, then sleeps for a small share of the time waited, and with nothing to wait
/// for it blocks.
class Streams {
 public:
  /// `when_idle` runs on the thread each time that it is about to block.
  Streams(Context& context, std::function<void()> when_idle);
  /// Waits for all operations.
  ~Streams();

  [[nodiscard]] std::size_t count() const { return streams_.size(); }

  /// Calls `enqueue` at once, unless the GPU has failed. If that throws, the operation fails, once whatever it had
  /// enqueued has ended. `done` is called from the streams' thread or an attending one, under no lock.
  void submit(Work work, const std::function<void(Batch&)>& enqueue, Completion done);
  /// Within Work::timed_compute. The outcome's shares are the nanoseconds of each lap, the last of which needs no call.
  void end_lap(Batch& batch);

  /// See attend_to_gpus.
  static bool attend(const std::function<bool()>& has_news);

 private:
  using Clock = std::chrono::steady_clock;

  /// How to tell that an operation has ended.
  struct End {
    EventHandle event = nullptr;
    /// If the driver signals, what the stream's word has reached by then.
    std::optional<std::uint32_t> signal;
  };

  struct Operation {
    /// Empty unless the GPU times it.
    std::vector<EventHandle> laps;
    End end;
    Clock::time_point submitted;
    Outcome outcome;
    std::vector<std::shared_ptr<const void>> held;
    Completion done;
  };

  struct Stream {
    std::shared_ptr<OpaqueStream> handle;
    /// Held from an operation's first call until it is in `pending`.
    std::mutex order;
    /// Guarded by mutex_.
    std::deque<Operation> pending;
    /// Lets the thread look without the mutex, for which it would otherwise keep others waiting.
    std::atomic<std::size_t> pending_count{0};
    /// In pinned memory, and the last value that the GPU was told to store there.
    std::shared_ptr<char> signal_word;
    std::uint32_t signals = 0;
    /// Guarded by polling_: the end of the first that is pending, once it has been looked at.
    std::optional<End> awaited;
    Clock::time_point last_query;
    /// When the thread last saw an operation end here.
    Clock::time_point free_since;
  };

  std::size_t choose(Work work);
  void enqueue_between_events(Work work, std::size_t index, const std::function<void(Batch&)>& enqueue,
                              Operation& operation);
  EventHandle record_event(const Batch& batch, bool timed);
  [[nodiscard]] bool busy() const;
  void fail(const std::string& reason);

  void watch();
  /// A status of the driver's.
  int query(Stream& stream, const End& end) const;
  /// Any operation that has ended, with its outcome complete.
  std::optional<Operation> take_ended();
  std::optional<Operation> take_ended(Stream& stream);
  void time(Operation& operation, Stream& stream) const;
  /// False when it is time to stop.
  bool pause(std::uint64_t submissions_seen, Clock::duration waited);

  Context& context_;
  std::function<void()> when_idle_;
  std::vector<Stream> streams_;

  std::mutex polling_;
  /// Where the last look stopped, so that a busy stream hides no other.
  std::size_t next_polled_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  /// Those without a clock, then those with one.
  std::array<std::vector<EventHandle>, 2> spare_events_;
  bool stopping_ = false;
  /// Set once, before failed_: after a fault neither driver does anything more for the process.
  std::string failure_;
  std::atomic<bool> failed_{false};
  std::atomic<std::uint64_t> submissions_{0};

  std::thread watcher_;
};

}  // namespace tandem::daemon::gpu
