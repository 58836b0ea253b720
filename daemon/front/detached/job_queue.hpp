#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "daemon/front/detached/runner.hpp"

namespace tandem::daemon {

/// Starts the journal's jobs as they become ready, a few at a time for each user. From there they are admitted and
/// given their shares like attached jobs. Its thread sleeps while there is nothing to do. Thread-safe.
class JobQueue {
 public:
  JobQueue(const JobContext& context, JobTable& jobs, Arbiter& arbiter, Journal& journal);
  ~JobQueue();

  /// The journal, the config or the node's service has changed.
  void reconsider();
  /// Likewise, in a way that may leave the journal something to free.
  void reconsider_and_tidy();
  /// Starts no more jobs, leaves the running ones queued, and ends all waits.
  void stop();

  /// Stops a job that the journal has as cancelled.
  void call_off(std::uint64_t job, const std::string& reason);
  /// Adds what the journal does not know of a job that has not ended.
  void describe(v1::DetachedJob& job) const;
  [[nodiscard]] std::optional<std::string> live_log(std::uint64_t job, std::size_t offset) const;
  /// Until `done` holds, which is asked again whenever a job may have ended.
  void wait_until(Clock::time_point deadline, const std::function<bool()>& done);

 private:
  struct Slot {
    std::string owner;
    std::uint64_t job;
    std::shared_ptr<Runner> runner;
    bool finished = false;
    std::jthread thread = {};
  };
  /// Keeps a user's jobs from being started over and over while none can run.
  struct Pause {
    Clock::time_point until;
    std::string label;
    std::string reason;
  };

  void dispatch();
  Clock::time_point tidy();
  void work(Slot& slot, ReadyJob job);
  [[nodiscard]] std::shared_ptr<Runner> runner_of(std::uint64_t job) const;
  // These need the mutex.
  Clock::time_point start_jobs();
  void start_jobs_of(const std::string& owner);
  std::optional<ReadyJob> await_kin(const ReadyJob& done, Clock::time_point turn_end,
                                    std::unique_lock<std::mutex>& lock);
  [[nodiscard]] std::size_t most_running(const User& owner) const;
  [[nodiscard]] std::set<std::uint64_t> taken() const;
  void note_change();

  const JobContext& context_;
  JobTable& jobs_;
  Arbiter& arbiter_;
  Journal& journal_;

  mutable std::mutex mutex_;
  std::condition_variable dispatch_wanted_;
  std::condition_variable changed_;
  bool dispatch_due_ = true;
  bool tidying_due_ = true;
  bool stopping_ = false;
  std::uint64_t changes_ = 0;
  std::list<Slot> slots_;
  /// By the users' keys.
  std::map<std::string, Pause> pauses_;
  std::jthread thread_;
};

}  // namespace tandem::daemon
