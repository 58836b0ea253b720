#include "daemon/front/jobs/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "daemon/front/refusal.hpp"
#include "daemon/front/waiting.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

/// A client that opens a job and never comes back has nothing to resume, so it does not get a long lease.
constexpr auto first_attachment_patience = 60s;
/// An executor is heard this often on average, however often it rings.
constexpr auto hearing_interval = 2ms;
constexpr auto hearing_burst = 10 * hearing_interval;
/// The time of day can be set, so a far expiry is looked at again now and then.
constexpr auto longest_expiry_wait = 600s;
constexpr std::int64_t longest_building_seconds = 600;
constexpr int obituary_delay_ms = 100;

/// Among the user's other executors and compilers, which weigh 100.
std::uint32_t weight_of(v1::Priority priority) { return std::array{10, 100, 1000}.at(rank_of(priority)); }

}  // namespace

int rank_of(v1::Priority priority) { return priority == v1::PRIORITY_LOW ? 0 : priority == v1::PRIORITY_HIGH ? 2 : 1; }

v1::JobInfo describe_request(std::uint64_t id, const User& owner, const v1::OpenJobRequest& request) {
  v1::JobInfo info;
  info.set_job(id);
  info.set_name(printable(request.name()));
  info.set_user(owner.label);
  info.set_group(owner.group);
  info.set_priority(request.priority());
  info.set_exclusive(request.exclusive());
  return info;
}

Job::Job(const JobContext& context, Overseer& overseer, JobIdentity identity, const User& owner,
         const v1::OpenJobRequest& request, std::uint64_t memory_credit)
    : context_(context),
      overseer_(overseer),
      identity_(std::move(identity)),
      request_(request),
      memory_credit_(memory_credit),
      status_(context.device_count()),
      client_(
          request.address_bytes(), [this] { wake_.ring(); },
          [this](std::string reason) { end(Ending::crashed, std::move(reason)); }),
      workers_(context.launcher.start_job(context.worker_options(owner.key, owner.limits))),
      executor_log_(fmt::format("job {} executor", identity_.id), workers_.executor.output()),
      compiler_log_(fmt::format("job {} compiler", identity_.id), workers_.compiler.output()),
      owner_(std::make_shared<const User>(owner)) {
  request_.clear_secret();
  request_.DiscardUnknownFields();
}

void Job::start(const Grant& grant) {
  const auto config = context_.config.get();
  const Cgroup& cgroup = workers_.executor.cgroup();
  cgroup.limit_memory(memory_credit_ + context_.worker_memory_bytes());
  if (request_.priority() != v1::PRIORITY_NORMAL) {
    cgroup.set_weight(weight_of(request_.priority()));
  }
  if (config->devices.reserved_cores() > 0) {
    cgroup.set_processors(context_.processors());
    workers_.compiler.cgroup().set_processors(context_.processors());
  }

  ExecutorSetup setup;
  *setup.mutable_options() = config->devices;
  JobSetup& job = *setup.mutable_job();
  *job.mutable_devices() = context_.probe.devices();
  job.set_address_base(request_.address_base());
  job.set_address_bytes(request_.address_bytes());
  *job.mutable_grant() = grant;
  const support::Descriptor compiler = std::move(workers_.compiler_socket);
  support::send_message(
      workers_.control.get(), setup,
      std::array{client_.lanes_descriptor(), client_.heap_descriptor(), status_.descriptor(), compiler.get()});
}

bool Job::send_grant(const Grant& grant) {
  // A Unix socket counts as writable only while most of its buffer is free.
  pollfd socket{workers_.control.get(), POLLOUT, 0};
  if (poll(&socket, 1, 0) != 1) {
    return false;
  }
  support::send_message(socket.fd, grant);
  return true;
}

std::shared_ptr<const User> Job::owner() const {
  const std::scoped_lock lock(mutex_);
  return owner_;
}

double Job::cpu_seconds() {
  if (workers_.executor.cgroup()) {
    return in_seconds(workers_.executor.cgroup().usage().processor_time +
                      workers_.compiler.cgroup().usage().processor_time);
  }
  const std::chrono::nanoseconds busy(status_.claim(context_.cpu_index(), 0).counters.busy_nanoseconds);
  return in_seconds(busy) * context_.device(context_.cpu_index()).processors_size();
}

v1::JobInfo Job::info() {
  v1::JobInfo info = describe_request(identity_.id, *owner(), request_);
  const Usage usage = status_.usage();
  info.set_age_seconds(std::chrono::duration_cast<std::chrono::seconds>(status_.age()).count());
  info.set_memory_bytes(memory_bytes());
  info.set_cpu_seconds(cpu_seconds());
  info.set_uploaded_bytes(usage.bytes_uploaded);
  info.set_downloaded_bytes(usage.bytes_downloaded);
  bool running = status_.oldest_kernel().has_value();
  for (const Usage::Device& device : usage.devices) {
    info.set_kernels_launched(info.kernels_launched() + device.kernels_launched);
  }
  for (std::size_t gpu = context_.first_gpu(); gpu < context_.device_count(); ++gpu) {
    const DeviceClaim claim = status_.claim(gpu, context_.device(gpu).info().memory_bytes());
    info.set_gpu_seconds(info.gpu_seconds() + in_seconds(std::chrono::nanoseconds(claim.counters.busy_nanoseconds)));
    info.set_gpu_memory_bytes(info.gpu_memory_bytes() + claim.memory_bytes);
    running = running || claim.wanted;
  }
  const bool connected = client_.presence().connected;
  const std::scoped_lock lock(mutex_);
  if (detached_) {
    info.set_job(detached_->id);
    info.set_name(detached_->name);
    running = running || detached_->under_way;
  }
  if (!connected || paused_since_) {
    info.set_state(connected ? "paused" : "disconnected");
  } else {
    info.set_state(running ? "running" : "idle");
  }
  return info;
}

void Job::set_paused(bool paused) {
  const std::scoped_lock lock(mutex_);
  if (paused == paused_since_.has_value()) {
    return;
  }
  for (const Worker* worker : {&workers_.executor, &workers_.compiler}) {
    paused ? worker->cgroup().freeze() : worker->cgroup().thaw();
  }
  if (paused) {
    paused_since_ = Clock::now();
  } else {
    resumed_ = Clock::now();
    paused_time_ += resumed_ - *std::exchange(paused_since_, std::nullopt);
    wake_.ring();
  }
}

void Job::begin_detached(std::uint64_t id, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  detached_ = {id, printable(name), true};
  paused_time_ = paused_since_.value_or(Clock::now()) - opened_;
}

void Job::end_detached() {
  const std::scoped_lock lock(mutex_);
  if (detached_) {
    detached_->under_way = false;
  }
}

void Job::review() {
  review_due_ = true;
  wake_.ring();
}

void Job::end(Ending::Cause cause, std::string reason) {
  const std::scoped_lock lock(mutex_);
  if (!ending_) {
    client_.set_ended(reason);
    ending_ = {cause, std::move(reason)};
    wake_.ring();
  }
}

void Job::end_for_failure(v1::ErrorCode code, std::string reason) {
  if (ending()) {
    return;
  }
  // The executor learns of its compiler's death a little before the launcher tells of it.
  if (pollfd compiler{workers_.compiler.lifeline(), POLLIN, 0};
      code == v1::ERROR_CODE_BUILD && poll(&compiler, 1, obituary_delay_ms) > 0) {
    return end(Ending::killed, std::move(reason));
  }
  if (code != v1::ERROR_CODE_DEVICE) {
    return end(Ending::failed, std::move(reason));
  }
  for (std::size_t gpu = context_.first_gpu(); gpu < context_.device_count(); ++gpu) {
    if (const std::string failure = overseer_.examine(gpu); !failure.empty()) {
      return end(Ending::device_failed, fmt::format("{}; {}", failure, reason));
    }
  }
  end(Ending::crashed, std::move(reason));
}

std::optional<Ending> Job::ending() const {
  const std::scoped_lock lock(mutex_);
  return ending_;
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
  workers_.executor.kill();
  workers_.compiler.kill();
  // An executor that is stuck in a driver may take long to die, and the client need not wait for that.
  client_.release();
  workers_.executor.wait();
  client_.close_lanes();
  const WorkerExit& compiler_exit = workers_.compiler.wait();
  executor_log_.finish();
  compiler_log_.finish();
  if (compiler_exit.status() != 0 || (compiler_exit.signal() != 0 && compiler_exit.signal() != SIGKILL)) {
    log_warning(fmt::format("job {}: the compiler {}", identity_.id, workers_.compiler.explain_exit()));
  }
  return *ending();
}

void Job::watch() {
  const ClientLink::Presence client = client_.presence();
  Clock::time_point deadline = std::min({enforce_access(), enforce_lease(client), enforce_time_limits()});
  Waiting waiting;
  waiting.on_readable(wake_.descriptor(), [this] { wake_.clear(); });
  waiting.on_hang_up(client.handover, [this] { end(Ending::client_gone, "the client's process has gone"); });
  waiting.on_readable(executor_log_.pipe(), [this] { executor_log_.read(); });
  waiting.on_readable(compiler_log_.pipe(), [this] { compiler_log_.read(); });
  waiting.on_readable(workers_.executor.lifeline(), [this] {
    Ending ending = explain_executor_exit();
    end(ending.cause, std::move(ending.reason));
  });
  if (next_hearing_ <= Clock::now()) {
    waiting.on_readable(workers_.control.get(), [this] { hear_ring(); });
  } else {
    deadline = std::min(deadline, next_hearing_);
  }
  waiting.wait(deadline);
}

void Job::hear_ring() {
  std::array<char, 4096> rings;
  const bool closed = recv(workers_.control.get(), rings.data(), rings.size(), MSG_DONTWAIT) == 0;
  next_hearing_ = closed ? never : std::max(next_hearing_, Clock::now() - hearing_burst) + hearing_interval;
  rung_ = true;
  overseer_.look_soon();
}

Clock::time_point Job::enforce_access() {
  const auto known = owner();
  const std::chrono::seconds left(known->expires - std::time(nullptr));
  if (review_due_.exchange(false) || (known->expires != 0 && left <= 0s)) {
    try {
      auto current = std::make_shared<const User>(context_.directory.again(*known));
      const std::scoped_lock lock(mutex_);
      owner_ = std::move(current);
      overseer_.look_soon();
    } catch (const Refusal& refusal) {
      end(Ending::access_withdrawn, refusal.what());
    }
  }
  return known->expires == 0 ? never : Clock::now() + std::min(left, longest_expiry_wait);
}

Clock::time_point Job::enforce_lease(const ClientLink::Presence& client) {
  if (client.handover >= 0) {
    return never;
  }
  const std::chrono::seconds usual = context_.config->lease;
  const std::chrono::seconds lease = client.ever_connected ? usual : std::min(usual, first_attachment_patience);
  const Clock::time_point expiry = client.last_seen + lease;
  if (Clock::now() >= expiry) {
    end(Ending::lease_expired, fmt::format("the job's lease ran out: no client was connected for {} s", lease.count()));
  }
  return expiry;
}

Clock::time_point Job::enforce_time_limits() {
  std::unique_lock lock(mutex_);
  if (paused_since_) {
    return never;
  }
  const Limits limits = owner_->limits;
  const Clock::time_point job_start = opened_ + paused_time_;
  const Clock::time_point resumed = resumed_;
  lock.unlock();

  Clock::time_point next = never;
  const auto enforce = [&](const std::string& subject, Clock::time_point start, std::int64_t seconds, const char* key) {
    if (seconds > 0) {
      next = std::min(next, start + std::chrono::seconds(seconds));
      if (Clock::now() >= next) {
        end(Ending::time_limit, fmt::format("{} ran longer than the daemon's time limit of {} s{}", subject, seconds,
                                            key != nullptr ? fmt::format(" ({} in its config)", key) : ""));
      }
    }
  };
  enforce("the job", job_start, limits.job_seconds, "job_seconds");
  enforce("the exclusive job", job_start, request_.exclusive() ? limits.exclusive_seconds : 0, "exclusive_seconds");
  enforce("the build", job_start, request_.builds_only() ? longest_building_seconds : 0, nullptr);
  const std::chrono::seconds kernel_limit = context_.config->kernel_time_limit;
  if (const auto kernel = status_.oldest_kernel()) {
    const auto seconds = std::min<std::int64_t>(kernel_limit.count() * kernel->launches, INT_MAX);
    enforce(describe(*kernel), std::max(kernel->since, resumed), seconds, "kernel_time_limit_seconds");
  }
  // A kernel that has not started yet cannot be due before then, so there is no need to poll.
  return std::min(next, Clock::now() + kernel_limit);
}

Ending Job::explain_executor_exit() {
  Worker& executor = workers_.executor;
  const WorkerExit& exit = executor.wait();
  std::string reason = status_.last_words();
  if (reason.empty()) {
    if (const std::scoped_lock lock(mutex_); exit.signal() == 0 && exit.status() == 0 && !detached_) {
      return {Ending::closed, "the job's lanes were closed"};
    }
    reason = "the job's executor " + executor.explain_exit();
    if (const auto kernel = status_.oldest_kernel()) {
      reason += " while running " + describe(*kernel);
    }
  }
  // A GPU runtime prints why it aborts, and the loader why a program cannot start.
  if (const std::string last_line = executor_log_.finish(); !last_line.empty()) {
    reason += "; the executor's last output was: " + last_line;
  }
  if (const Worker::Violation violation = executor.violation(); violation != Worker::Violation::none) {
    return {violation == Worker::Violation::memory ? Ending::memory_limit : Ending::forbidden_call, reason};
  }
  for (std::size_t gpu = context_.first_gpu(); gpu < context_.device_count(); ++gpu) {
    // The abort of a runtime whose device has failed looks just like that for a kernel's own fault.
    if (const DeviceClaim claim = status_.claim(gpu, 1);
        claim.running || (claim.memory_bytes > 0 && exit.signal() == SIGABRT)) {
      if (const std::string failure = overseer_.examine(gpu); !failure.empty()) {
        return {Ending::device_failed, fmt::format("{}; {}", failure, reason)};
      }
    }
  }
  return {exit.signal() == SIGKILL ? Ending::killed : Ending::crashed, reason};
}

std::string Job::describe(const RunningKernel& kernel) const {
  return fmt::format("kernel '{}' on {}", kernel.name, context_.device_name(kernel.device));
}

}  // namespace tandem::daemon
