#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "daemon/front/jobs/job.hpp"

namespace tandem::daemon {

/// All jobs since the daemon started, taken together.
struct JobTotals {
  explicit JobTotals(std::size_t device_count) : usage(device_count) {}

  std::uint64_t opened = 0;
  /// By Ending::Cause.
  std::array<std::uint64_t, Ending::cause_names.size()> ended{};
  Usage usage;
  std::vector<v1::JobInfo> open;
};

/// The daemon's jobs, and who may see and touch which. Thread-safe. Requests that are not granted throw Refusal, and
/// another user's job is refused just like one that does not exist.
class JobTable {
 public:
  explicit JobTable(const JobContext& context);
  ~JobTable();

  /// Returns the job's id. A request with the secret of one of the user's open jobs returns that job.
  std::uint64_t open(const User& user, const v1::OpenJobRequest& request);
  /// For the job's owner only, who must also know its secret. ABORTED gives the reason if it has ended.
  std::shared_ptr<Job> find(const User& user, const v1::LaneKey& key) const;
  /// For the owner and administrators. Does not wait, and does nothing if the job has ended.
  void close(const User& user, std::uint64_t id);
  [[nodiscard]] std::vector<v1::JobInfo> list(const User& user) const;
  [[nodiscard]] bool has_jobs(const User& owner) const;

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
  [[nodiscard]] const EndedJob* find_ended(std::uint64_t id) const;

  const JobContext context_;
  mutable std::mutex mutex_;
  std::condition_variable supervisor_left_;
  std::size_t supervisors_ = 0;
  bool shut_down_ = false;
  std::map<std::uint64_t, std::shared_ptr<Job>> jobs_;
  /// The most recent, oldest first.
  std::deque<EndedJob> ended_;
  /// Its usage is that of ended jobs only.
  JobTotals totals_;
  Clock::time_point last_ending_ = Clock::now();
};

}  // namespace tandem::daemon
