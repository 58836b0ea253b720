#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "daemon/front/detached/driver.hpp"
#include "daemon/front/jobs/job_table.hpp"

namespace tandem::daemon {

/// Sees detached jobs of one kin from the journal, through admission and one executor, back to the journal.
class Runner {
 public:
  Runner(const JobContext& context, JobTable& jobs, Arbiter& arbiter, Journal& journal)
      : context_(context), jobs_(jobs), arbiter_(arbiter), journal_(journal) {}

  /// Makes the job the one that the calls below concern, before it is run.
  void assign(std::uint64_t job);
  /// Returns once the outcome is in the journal, unless it is called off. It must not be called again after any outcome
  /// but success.
  RunOutcome run(const ReadyJob& job);
  /// Ends the executor, and waits until it is gone.
  void retire();

  // Any thread may call these.

  /// Stops the job at once, if it is still the assigned one. Its state in the journal is the caller's to set.
  void call_off(std::uint64_t job, const std::string& reason);
  [[nodiscard]] bool was_called_off() const;
  /// Adds what the journal does not know, if the job is the assigned one.
  void describe(v1::DetachedJob& job) const;
  /// Nothing unless the job is running.
  [[nodiscard]] std::optional<std::string> log(std::uint64_t job, std::size_t offset) const;

 private:
  RunOutcome attempt(const ReadyJob& job);
  void open_executor(const ReadyJob& job);
  RunOutcome explain_ending(const ReadyJob& job);
  /// Repeats a write for as long as the journal fails and the job is not called off, which then throws.
  void persist(const std::function<void()>& write);
  /// Returns whether to go on waiting.
  bool note_wait(const std::string& reason);
  [[nodiscard]] std::shared_ptr<Driver> running_driver(std::uint64_t job) const;

  const JobContext& context_;
  JobTable& jobs_;
  Arbiter& arbiter_;
  Journal& journal_;
  Clock::time_point began_;

  mutable std::mutex mutex_;
  std::condition_variable called_off_changed_;
  std::uint64_t job_ = 0;
  bool running_ = false;
  bool called_off_ = false;
  std::string waits_for_;
  /// Changed only by the thread that runs jobs.
  std::shared_ptr<Driver> driver_;
};

}  // namespace tandem::daemon
