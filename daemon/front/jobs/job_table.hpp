#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "daemon/front/histogram.hpp"
#include "daemon/front/jobs/waiting_room.hpp"

namespace tandem::daemon {

class Arbiter;

/// All jobs since the daemon started, taken together.
struct JobTotals {
  static constexpr std::array<double, 7> wait_bounds = {0.01, 0.1, 1, 10, 60, 600, 3600};

  explicit JobTotals(std::size_t device_count) : usage(device_count) {}

  std::uint64_t opened = 0;
  /// By Ending::Cause.
  std::array<std::uint64_t, Ending::cause_names.size()> ended{};
  Histogram waits{wait_bounds};
  Usage usage;
};

/// The daemon's jobs, and who may see and touch which. Thread-safe. Requests that are not granted throw Refusal, and
/// another user's job is refused just like one that does not exist.
class JobTable {
 public:
  JobTable(const JobContext& context, Arbiter& arbiter);
  ~JobTable();

  struct Opening {
    std::uint64_t id = 0;
    std::uint64_t memory_credit = 0;
    /// Empty if the job has started.
    std::string waiting_reason = {};
  };
  /// Waits for up to a second if the job does not fit. A request with the secret of one of the user's open jobs
  /// returns that job.
  Opening open(const User& user, const v1::OpenJobRequest& request, const Liveness& alive);
  /// Opens the executor of a detached job, under that job's id. While it does not fit, `keep_waiting` is told why about
  /// once a second, and returns false to be refused.
  std::shared_ptr<Job> open_detached(std::uint64_t id, const User& user, v1::OpenJobRequest request,
                                     const std::function<bool(const std::string&)>& keep_waiting);
  /// Waits until the job's workers are dead and its place is free. If `reason` is given, the job is ended for that
  /// unless it ends by itself in the time that finding the cause may take.
  Ending await_removal(Job& job, const std::string& reason = {});
  /// Detached jobs draw on the same ids.
  std::uint64_t take_id();
  void number_from(std::uint64_t id);
  /// Throws Refusal if the user's new jobs are refused.
  void require_admitting(const User& user) const;

  /// For the job's owner only, who must also know its secret. ABORTED gives the reason if it has ended.
  std::shared_ptr<Job> find(const User& user, const v1::LaneKey& key) const;
  /// For the owner and administrators. Does not wait, and does nothing if the job has ended.
  void close(const User& user, std::uint64_t id);
  /// By id, those that wait included.
  [[nodiscard]] std::vector<v1::JobInfo> list(const User& user) const;
  [[nodiscard]] std::vector<v1::JobInfo> list_all() const;
  [[nodiscard]] std::size_t count_jobs_of(const std::string& user_key) const;

  /// Holds every job against the credentials and the config as they are now.
  void review();
  /// Unless `reason` is empty, refuses with it the new jobs of all but administrators.
  void drain(const std::string& reason);
  /// Refuses all new jobs from now on.
  void stop_admitting();
  /// Why new jobs are refused; empty if they are not.
  [[nodiscard]] std::string draining() const;
  [[nodiscard]] bool has_clients() const;

  [[nodiscard]] JobTotals totals() const;
  /// When the last job ended, or the table was made; nothing while there are jobs.
  [[nodiscard]] std::optional<Clock::time_point> idle_since() const;
  /// Refuses new jobs from now on, ends the others and waits for their workers. Returns how many it ended.
  std::size_t shut_down();

 private:
  struct EndedJob {
    JobIdentity identity;
    std::string reason;
  };

  void supervise(std::shared_ptr<Job> job);
  // These need the mutex.
  Opening try_to_open(const User& user, const v1::OpenJobRequest& request, const std::string& secret_hash,
                      std::uint64_t& next_id);
  void check_admitting(const User& user) const;
  void start(const Ticket& ticket, std::uint64_t credit);
  void make_room(const Ticket& ticket, const Obstacle& obstacle);
  [[nodiscard]] std::vector<std::shared_ptr<Job>> open_jobs() const;
  [[nodiscard]] const EndedJob* find_ended(std::uint64_t id) const;

  const JobContext context_;
  Arbiter& arbiter_;
  mutable std::mutex mutex_;
  /// A waiting job may fit now.
  std::condition_variable changed_;
  std::condition_variable supervisor_left_;
  std::size_t supervisors_ = 0;
  std::string drain_reason_;
  bool stopping_ = false;
  std::uint64_t next_id_ = 1;
  WaitingRoom waiting_;
  std::map<std::uint64_t, std::shared_ptr<Job>> jobs_;
  /// The most recent, oldest first.
  std::deque<EndedJob> ended_;
  /// Its usage is that of ended jobs only.
  JobTotals totals_;
  Clock::time_point last_ending_ = Clock::now();
};

}  // namespace tandem::daemon
