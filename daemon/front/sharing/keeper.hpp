#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "daemon/front/doorbell.hpp"
#include "daemon/front/jobs/status_reader.hpp"
#include "daemon/front/sharing/keeper_process.hpp"

namespace tandem::daemon {

/// Scrubs and tests one GPU, and says whether it is in service. Only a failed self-test takes it out by itself, since
/// an executor's word counts for nothing; it is then tested ever more rarely until it passes. Thread-safe.
class Keeper {
 public:
  struct State {
    [[nodiscard]] const std::string& outage() const { return failure.empty() ? disabled : failure; }

    // Why it is out of service; both are empty while it is not.
    std::string failure;
    std::string disabled;
    /// Until a GPU has been through its first self-test, nobody gets a turn on it.
    bool untested = false;
    bool scrubbing = false;
    std::uint64_t scrubs = 0;
    std::uint64_t failures = 0;
    KeeperReply sensors;
  };

  /// `on_change` is called, with no lock held, after a scrub and when the device may have left or entered service.
  Keeper(const JobContext& context, std::size_t device, std::function<void(bool in_service)> on_change);
  ~Keeper();

  [[nodiscard]] State state() const;

  // These do not wait.
  /// Starts the first self-test, if that is still due.
  void admit();
  void scrub(bool memory_freed);
  /// Asks for a self-test, but at most one in a few seconds.
  void suspect();
  void request_sensors();
  /// The config has changed.
  void reconsider();
  /// An empty reason undoes it.
  void disable(const std::string& reason);

  /// Waits for a self-test. Returns why it failed, or nothing.
  std::string examine();
  void await_sensors(Clock::time_point deadline);

 private:
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] Clock::time_point retest_time() const;
  void run();
  void run_scrub(Lock& lock);
  void run_test(Lock& lock);
  void announce(Lock& lock);
  /// Lets go of the lock meanwhile.
  KeeperReply ask(Lock& lock, KeeperRequest::Task task, bool memory_freed = false);

  const JobContext context_;
  const std::size_t device_;
  const std::function<void(bool)> on_change_;
  const Doorbell stop_;
  /// For the thread only.
  std::optional<KeeperProcess> process_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
  bool stopping_ = false;
  bool memory_freed_ = false;
  bool sensors_wanted_ = false;
  Clock::time_point sensors_read_;
  std::uint64_t tests_begun_ = 0;
  std::uint64_t tests_ended_ = 0;
  Clock::time_point last_test_;
  Clock::time_point next_test_ = never;
  int failures_in_a_row_ = 0;
  /// An open device costs memory and power, so a process that has had nothing to do is ended.
  Clock::time_point retirement_ = never;

  std::thread thread_;
};

}  // namespace tandem::daemon
