#pragma once

#include <array>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/front/config.hpp"
#include "daemon/front/identity/user.hpp"
#include "daemon/front/jobs/status_reader.hpp"
#include "daemon/front/log.hpp"
#include "daemon/launcher/launcher.hpp"
#include "tandem/v1/node.pb.h"
#include "wire/pump.hpp"

namespace tandem::daemon {

struct Ending {
  enum Cause { closed, client_gone, lease_expired, crashed, time_limit, shutdown };
  static constexpr std::array<std::string_view, 6> cause_names = {"closed",  "client_gone", "lease_expired",
                                                                  "crashed", "time_limit",  "shutdown"};

  Cause cause;
  /// For the client.
  std::string reason;
};

/// Tells a client on a handover socket why it has no job, or has it no longer.
void send_end_reason(int socket, const std::string& reason) noexcept;

/// What all jobs of a daemon share.
struct JobContext {
  const Config& config;
  const ProbeResult& probe;
  Launcher& launcher;
};

/// Names a job and says whose it is. It outlives the job, so that a client can still learn how that ended.
struct JobIdentity {
  std::uint64_t id;
  User owner;
  std::string secret_hash;
};

/// One client's executor and compiler, and the memory through which the client reaches them. Thread-safe.
///
/// The client either attaches lanes or takes the handover, never both: each ring has one reader and one writer.
class Job {
 public:
  /// Has the workers started, without waiting for them.
  Job(const JobContext& context, JobIdentity identity, const v1::OpenJobRequest& request, const Grant& grant);

  [[nodiscard]] const JobIdentity& identity() const { return identity_; }
  [[nodiscard]] v1::JobInfo info();
  Usage usage() { return status_.usage(); }

  /// Watches over the job until it ends, and returns once its workers are dead. Call it once, on a thread of its own.
  Ending supervise();
  /// Does not wait. Only the first ending counts.
  void end(Ending::Cause cause, std::string reason);
  [[nodiscard]] std::optional<Ending> ending() const;

  /// Whether a call's client is still there. A pump that waits for room in its ring cannot tell.
  using Liveness = std::function<bool()>;
  // These carry the lane that `first` names until the call ends. They throw Refusal, with ABORTED if the job has ended.
  void serve_send(wire::ReceivingCall& call, const v1::Segment& first, const Liveness& alive);
  void serve_receive(wire::SendingCall& call, const v1::Acknowledgement& first, const Liveness& alive);

  /// Sends the rings and the heap, and from then on ties the job to `connection`, which it takes unless it throws.
  void hand_over(support::Descriptor& connection);

 private:
  /// Both ends of the sockets that the workers get.
  struct WorkerSockets;

  Job(const JobContext& context, JobIdentity identity, const v1::OpenJobRequest& request, const Grant& grant,
      WorkerSockets sockets);

  void carry_lane(const Liveness& alive, const std::function<void()>& pump);
  void throw_if_ended() const;
  void wake_supervisor();
  [[nodiscard]] bool any_lane_alive() const;

  void watch();
  // Each ends the job if it is due, and returns when to look again.
  Clock::time_point enforce_lease();
  Clock::time_point enforce_time_limit();
  void explain_executor_exit();
  [[nodiscard]] std::string describe(const RunningKernel& kernel) const;
  void release_client(const Ending& ending);

  // Constant, or safe in themselves.
  const JobContext context_;
  const JobIdentity identity_;
  const std::string name_;
  StatusReader status_;
  wire::Lanes lanes_ = wire::Lanes::create();
  wire::LaneReceiver commands_{lanes_.commands()};
  wire::LaneSender replies_{lanes_.replies()};
  wire::LaneReceiver uploads_{lanes_.uploads()};
  wire::LaneSender downloads_{lanes_.downloads()};
  const support::Descriptor heap_;
  const support::Descriptor wake_;
  const support::Descriptor control_;

  // For the supervising thread only.
  Worker executor_;
  Worker compiler_;
  WorkerLog executor_log_;
  WorkerLog compiler_log_;

  mutable std::mutex mutex_;
  std::optional<Ending> ending_;
  support::Descriptor handover_;
  bool lanes_used_ = false;
  std::list<const Liveness*> attached_;
  Clock::time_point client_last_seen_ = Clock::now();
};

}  // namespace tandem::daemon
