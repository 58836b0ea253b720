#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "daemon/front/doorbell.hpp"
#include "daemon/front/jobs/client_link.hpp"
#include "daemon/front/jobs/context.hpp"
#include "daemon/front/jobs/ending.hpp"
#include "daemon/front/jobs/status_reader.hpp"
#include "daemon/front/log.hpp"
#include "tandem/v1/commands.pb.h"
#include "tandem/v1/node.pb.h"

namespace tandem::daemon {

/// Names a job and says whose it is. It outlives the job, so that a client can still learn how that ended.
struct JobIdentity {
  /// Whether the caller is the client that opened the job.
  [[nodiscard]] bool is_client(const User& caller, const std::string& hash) const {
    return caller.key == owner && caller.credential == credential && hash == secret_hash;
  }
  [[nodiscard]] bool may_be_managed_by(const User& caller) const { return caller.administrator || caller.key == owner; }

  std::uint64_t id;
  /// As in User.
  std::string owner;
  std::string credential;
  std::string secret_hash;
};

/// The part of a listing that is known before a job starts.
v1::JobInfo describe_request(std::uint64_t id, const User& owner, const v1::OpenJobRequest& request);
/// Higher goes first.
int rank_of(v1::Priority priority);

/// What a job needs from whoever shares out the node.
class Overseer {
 public:
  virtual ~Overseer() = default;
  /// The status page or the owner has changed. Takes no lock.
  virtual void look_soon() = 0;
  /// Waits for a self-test of the GPU. Returns why it failed, or nothing.
  virtual std::string examine(std::size_t device) = 0;
};

/// One client's executor and compiler, from their start to their end. Thread-safe.
class Job {
 public:
  /// Has the workers started, without waiting for them. They do nothing until `start`.
  Job(const JobContext& context, Overseer& overseer, JobIdentity identity, const User& owner,
      const v1::OpenJobRequest& request, std::uint64_t memory_credit);

  [[nodiscard]] const JobIdentity& identity() const { return identity_; }
  [[nodiscard]] const v1::OpenJobRequest& request() const { return request_; }
  [[nodiscard]] std::uint64_t memory_credit() const { return memory_credit_; }
  /// With the group and limits of the last review.
  [[nodiscard]] std::shared_ptr<const User> owner() const;
  [[nodiscard]] const SharedCgroup& user_cgroup() const { return workers_.user_cgroup; }
  ClientLink& client() { return client_; }
  StatusReader& status() { return status_; }

  /// What it has allocated.
  [[nodiscard]] std::uint64_t memory_bytes() const { return std::min(status_.memory_bytes(), memory_credit_); }
  /// Without cgroups, an estimate: each kernel is taken to keep all processors busy.
  double cpu_seconds();
  v1::JobInfo info();

  void start(const Grant& grant);
  /// False if the executor has left too many unread.
  bool send_grant(const Grant& grant);
  /// Whether the executor has rung since the last call.
  bool take_ring() { return rung_.exchange(false); }
  /// Paused time counts towards no time limit.
  void set_paused(bool paused);
  /// From now on it is listed as this detached job, whose time counts from here.
  void begin_detached(std::uint64_t id, const std::string& name);
  /// It is then idle, until it begins another.
  void end_detached();
  /// Looks the owner up again soon, and ends the job if they have lost their access or it is past a new limit.
  void review();

  /// Watches over the job until it ends, and returns once its workers are dead. Call it once, on a thread of its own.
  Ending supervise();
  /// Does not wait. Only the first ending counts.
  void end(Ending::Cause cause, std::string reason);
  /// Ends it for a node that has failed, after finding out whether that was the job's own fault.
  void end_for_failure(v1::ErrorCode code, std::string reason);
  [[nodiscard]] std::optional<Ending> ending() const;

 private:
  struct DetachedRun {
    std::uint64_t id;
    std::string name;
    bool under_way;
  };

  void watch();
  // Each ends the job if it is due, and returns when to look again.
  Clock::time_point enforce_access();
  Clock::time_point enforce_lease(const ClientLink::Presence& client);
  Clock::time_point enforce_time_limits();
  void hear_ring();
  Ending explain_executor_exit();
  [[nodiscard]] std::string describe(const RunningKernel& kernel) const;

  // Constant, or safe in themselves.
  const JobContext context_;
  Overseer& overseer_;
  const JobIdentity identity_;
  /// Without its secret.
  v1::OpenJobRequest request_;
  const std::uint64_t memory_credit_;
  const Clock::time_point opened_ = Clock::now();
  const Doorbell wake_;
  StatusReader status_;
  ClientLink client_;
  /// At first too, since access may have been withdrawn while the job was being opened.
  std::atomic<bool> review_due_ = true;
  std::atomic<bool> rung_ = false;

  // For the supervising thread only, but for the cgroups and for sending on the control socket.
  JobWorkers workers_;
  WorkerLog executor_log_;
  WorkerLog compiler_log_;
  Clock::time_point next_hearing_;

  mutable std::mutex mutex_;
  std::optional<Ending> ending_;
  std::shared_ptr<const User> owner_;
  std::optional<Clock::time_point> paused_since_;
  /// What counts towards no time limit.
  Clock::duration paused_time_{0};
  /// The latest, if the front is its client.
  std::optional<DetachedRun> detached_;
  Clock::time_point resumed_ = opened_;
};

}  // namespace tandem::daemon
