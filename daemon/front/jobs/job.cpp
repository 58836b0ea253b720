#include "daemon/front/jobs/job.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "daemon/front/refusal.hpp"
#include "daemon/front/waiting.hpp"
#include "support/error.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

using support::Descriptor;

/// A client that opens a job and never comes back has nothing to resume, so it does not get a long lease.
constexpr std::chrono::seconds first_attachment_patience{60};

}  // namespace

void send_end_reason(int socket, const std::string& reason) noexcept {
  v1::Handover farewell;
  farewell.set_end_reason(reason);
  try {
    support::send_message(socket, farewell);
  } catch (const std::system_error& error) {
    log_warning(error.what());
  }
}

struct Job::WorkerSockets {
  WorkerSockets() {
    std::tie(front_to_executor, executor_to_front) = support::socket_pair();
    std::tie(executor_to_compiler, compiler_to_executor) = support::socket_pair();
  }

  Descriptor front_to_executor;
  Descriptor executor_to_front;
  Descriptor executor_to_compiler;
  Descriptor compiler_to_executor;
};

Job::Job(const JobContext& context, JobIdentity identity, const v1::OpenJobRequest& request, const Grant& grant)
    : Job(context, std::move(identity), request, grant, WorkerSockets()) {}

Job::Job(const JobContext& context, JobIdentity identity, const v1::OpenJobRequest& request, const Grant& grant,
         WorkerSockets sockets)
    : context_(context),
      identity_(std::move(identity)),
      name_(printable(request.name())),
      status_(context.probe.devices_size()),
      heap_(support::sealed_memory("tandem-heap", request.address_bytes())),
      wake_(support::check_errno(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot create an eventfd")),
      control_(std::move(sockets.front_to_executor)),
      executor_(context.launcher.start_executor(sockets.executor_to_front.get())),
      compiler_(context.launcher.start_compiler(sockets.compiler_to_executor.get(), identity_.owner.key)),
      executor_log_(fmt::format("job {} executor", identity_.id), executor_.output()),
      compiler_log_(fmt::format("job {} compiler", identity_.id), compiler_.output()) {
  ExecutorSetup setup;
  *setup.mutable_options() = context.config.devices;
  JobSetup& job = *setup.mutable_job();
  *job.mutable_devices() = context.probe.devices();
  job.set_address_base(request.address_base());
  job.set_address_bytes(request.address_bytes());
  *job.mutable_grant() = grant;
  support::send_message(
      control_.get(), setup,
      std::array{lanes_.descriptor(), heap_.get(), status_.descriptor(), sockets.executor_to_compiler.get()});
  log_info(fmt::format("job {} opened by {}: {}", identity_.id, identity_.owner.label, name_));
}

v1::JobInfo Job::info() {
  v1::JobInfo info;
  info.set_job(identity_.id);
  info.set_name(name_);
  info.set_user(identity_.owner.label);
  info.set_age_seconds(std::chrono::duration_cast<std::chrono::seconds>(status_.age()).count());
  info.set_memory_bytes(std::min(status_.memory_bytes(), context_.config.job_memory_bytes));
  for (const Usage::Device& device : usage().devices) {
    info.set_kernels_launched(info.kernels_launched() + device.kernels_launched);
  }
  const std::scoped_lock lock(mutex_);
  if (handover_ || any_lane_alive()) {
    info.set_state(status_.oldest_kernel() ? "running" : "idle");
  } else {
    info.set_state("disconnected");
  }
  return info;
}

void Job::end(Ending::Cause cause, std::string reason) {
  const std::scoped_lock lock(mutex_);
  if (!ending_) {
    ending_ = {cause, std::move(reason)};
    wake_supervisor();
  }
}

std::optional<Ending> Job::ending() const {
  const std::scoped_lock lock(mutex_);
  return ending_;
}

void Job::wake_supervisor() { eventfd_write(wake_.get(), 1); }

// ------------------------------------------------------------------------------------------------------ The client

void Job::serve_send(wire::ReceivingCall& call, const v1::Segment& first, const Liveness& alive) {
  const v1::Lane lane = first.key().lane();
  if (lane != v1::LANE_COMMANDS && lane != v1::LANE_UPLOADS) {
    throw Refusal(grpc::INVALID_ARGUMENT, "Send carries the command lane or the upload lane");
  }
  carry_lane(alive, [&] { (lane == v1::LANE_COMMANDS ? commands_ : uploads_).serve(call, first); });
}

void Job::serve_receive(wire::SendingCall& call, const v1::Acknowledgement& first, const Liveness& alive) {
  const v1::Lane lane = first.key().lane();
  if (lane != v1::LANE_REPLIES && lane != v1::LANE_DOWNLOADS) {
    throw Refusal(grpc::INVALID_ARGUMENT, "Receive carries the reply lane or the download lane");
  }
  carry_lane(alive, [&] { (lane == v1::LANE_REPLIES ? replies_ : downloads_).serve(call, first); });
}

void Job::carry_lane(const Liveness& alive, const std::function<void()>& pump) {
  std::unique_lock lock(mutex_);
  throw_if_ended();
  if (handover_) {
    throw Refusal(grpc::FAILED_PRECONDITION, "the job's lanes were handed over as shared memory");
  }
  lanes_used_ = true;
  const auto entry = attached_.insert(attached_.end(), &alive);
  lock.unlock();

  std::optional<std::string> client_fault;
  try {
    pump();
  } catch (const wire::LaneError& error) {
    client_fault = error.what();
  } catch (const std::exception& error) {
    end(Ending::crashed, fmt::format("the job's lanes failed: {}", error.what()));
  }

  lock.lock();
  attached_.erase(entry);
  client_last_seen_ = Clock::now();
  throw_if_ended();
  if (client_fault) {
    throw Refusal(grpc::INVALID_ARGUMENT, *client_fault);
  }
}

void Job::hand_over(Descriptor& connection) {
  const std::scoped_lock lock(mutex_);
  throw_if_ended();
  if (handover_ || lanes_used_) {
    throw Refusal(grpc::FAILED_PRECONDITION, "the job's lanes are already in use");
  }
  // If the client has gone by now, the supervisor sees that.
  support::send_message(connection.get(), v1::Handover(), std::array{lanes_.descriptor(), heap_.get()});
  handover_ = std::move(connection);
  wake_supervisor();
}

/// With the mutex held.
void Job::throw_if_ended() const {
  if (ending_) {
    throw Refusal(grpc::ABORTED, ending_->reason);
  }
}

/// With the mutex held.
bool Job::any_lane_alive() const {
  return std::any_of(attached_.begin(), attached_.end(), [](const Liveness* alive) { return (*alive)(); });
}

// ----------------------------------------------------------------------------------------------------- Supervision

Ending Job::supervise() {
  try {
    while (!ending()) {
      watch();
    }
  } catch (const std::exception& error) {
    end(Ending::crashed, fmt::format("the daemon could not watch over the job: {}", error.what()));
  }
  const Ending result = *ending();
  executor_.kill();
  compiler_.kill();
  // An executor that is stuck in a driver may take long to die, and the client need not wait for that.
  release_client(result);
  executor_.wait();
  // A dying executor may have overwritten what the first closing stored.
  lanes_.close();
  const WorkerExit& compiler_exit = compiler_.wait();
  executor_log_.finish();
  compiler_log_.finish();
  if (compiler_exit.status() != 0 || (compiler_exit.signal() != 0 && compiler_exit.signal() != SIGKILL)) {
    log_warning(fmt::format("job {}: the compiler {}", identity_.id, daemon::describe(compiler_exit)));
  }
  log_info(fmt::format("job {} ended: {}", identity_.id, result.reason));
  return result;
}

void Job::watch() {
  const Clock::time_point deadline = std::min(enforce_lease(), enforce_time_limit());
  Waiting waiting;
  waiting.on_readable(wake_.get(), [this] {
    eventfd_t count = 0;
    eventfd_read(wake_.get(), &count);
  });
  if (const std::scoped_lock lock(mutex_); handover_) {
    waiting.on_hang_up(handover_.get(), [this] { end(Ending::client_gone, "the client's process has gone"); });
  }
  waiting.on_readable(executor_log_.pipe(), [this] { executor_log_.read(); });
  waiting.on_readable(compiler_log_.pipe(), [this] { compiler_log_.read(); });
  waiting.on_readable(executor_.lifeline(), [this] { explain_executor_exit(); });
  waiting.wait(deadline);
}

Clock::time_point Job::enforce_lease() {
  std::unique_lock lock(mutex_);
  if (handover_) {
    return Clock::time_point::max();
  }
  if (any_lane_alive()) {
    client_last_seen_ = Clock::now();
  }
  const auto lease = lanes_used_ ? context_.config.lease : std::min(context_.config.lease, first_attachment_patience);
  const Clock::time_point expiry = client_last_seen_ + lease;
  lock.unlock();
  if (Clock::now() >= expiry) {
    end(Ending::lease_expired, fmt::format("the job's lease ran out: no client was connected for {} s", lease.count()));
  }
  return expiry;
}

Clock::time_point Job::enforce_time_limit() {
  const auto limit = context_.config.kernel_time_limit;
  const Clock::time_point now = Clock::now();
  const auto kernel = status_.oldest_kernel();
  if (kernel && now >= kernel->since + limit) {
    end(Ending::time_limit, fmt::format("{} ran longer than the daemon's time limit of {} s "
                                        "(kernel_time_limit_seconds in its config)",
                                        describe(*kernel), limit.count()));
  }
  // A kernel that has not started yet cannot be due before then, so there is no need to poll.
  return (kernel ? kernel->since : now) + limit;
}

void Job::explain_executor_exit() {
  const WorkerExit& exit = executor_.wait();
  std::string reason = status_.last_words();
  if (reason.empty()) {
    if (exit.signal() == 0 && exit.status() == 0) {
      end(Ending::closed, "the job's lanes were closed");
      return;
    }
    reason = "the job's executor " + daemon::describe(exit);
    if (const auto kernel = status_.oldest_kernel()) {
      reason += " while running " + describe(*kernel);
    }
    if (exit.signal() == SIGKILL) {
      reason += "; the machine may have run out of memory";
    }
  }
  // A GPU runtime prints why it aborts, and the loader why a program cannot start.
  if (const std::string last_line = executor_log_.finish(); !last_line.empty()) {
    reason += "; the executor's last output was: " + last_line;
  }
  end(Ending::crashed, reason);
}

std::string Job::describe(const RunningKernel& kernel) const {
  const v1::Device& device = context_.probe.devices(static_cast<int>(kernel.device)).info();
  return fmt::format("kernel '{}' on device {} ({})", kernel.name, kernel.device, device.name());
}

void Job::release_client(const Ending& ending) {
  // The reason goes first, so that a client which finds the rings closed can read it.
  if (const std::scoped_lock lock(mutex_); handover_) {
    send_end_reason(handover_.get(), ending.reason);
  }
  lanes_.close();
  for (wire::Pump* pump : std::array<wire::Pump*, 4>{&commands_, &replies_, &uploads_, &downloads_}) {
    pump->stop();
  }
}

}  // namespace tandem::daemon
