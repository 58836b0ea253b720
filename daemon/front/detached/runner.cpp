#include "daemon/front/detached/runner.hpp"

#include <fmt/core.h>

#include "daemon/front/detached/submission.hpp"
#include "daemon/front/identity/audit.hpp"
#include "daemon/front/sharing/arbiter.hpp"

namespace tandem::daemon {
namespace {

constexpr std::chrono::milliseconds write_retry_pause{500};

RunOutcome::Kind kind_of(const Ending& ending) {
  switch (ending.cause) {
    case Ending::closed:
    case Ending::shutdown:
      return RunOutcome::interrupted;
    case Ending::device_failed:
    case Ending::killed:
      return RunOutcome::mishap;
    case Ending::crashed:
    case Ending::forbidden_call:
    case Ending::memory_limit:
      return RunOutcome::crashed;
    default:
      return RunOutcome::failed;
  }
}

}  // namespace

void Runner::assign(std::uint64_t job) {
  const std::scoped_lock lock(mutex_);
  job_ = job;
  running_ = false;
  called_off_ = false;
  waits_for_.clear();
}

RunOutcome Runner::run(const ReadyJob& job) {
  RunOutcome outcome = attempt(job);
  if (const auto driver = running_driver(job.id)) {
    outcome.progress = driver->progress();
    outcome.log = driver->log();
    driver->executor().end_detached();
  }
  try {
    persist([&] { journal_.finish(job, outcome); });
  } catch (const DatabaseError& error) {
    log_warning(fmt::format("job {}: its end is not recorded: {}", job.id, printable(error.what())));
    return {RunOutcome::interrupted, error.what()};
  }
  constexpr std::array kinds{"succeeded", "failed", "crashed", "mishap", "interrupted"};
  Audit::record("end", "run_detached", job.owner.label,
                fmt::format("job={} outcome={} reason={:?}", job.id, kinds.at(outcome.kind), outcome.reason));
  return outcome;
}

RunOutcome Runner::attempt(const ReadyJob& job) {
  try {
    if (!driver_) {
      open_executor(job);
    }
    began_ = Clock::now();
    driver_->begin(job);
    bool started = false;
    persist([&] { started = journal_.start(job.id); });
    {
      const std::scoped_lock lock(mutex_);
      running_ = started && !called_off_;
      if (!running_) {
        return {RunOutcome::interrupted};
      }
    }
    const auto store = [&](std::span<const UnstoredPiece> pieces) {
      persist([&] {
        journal_.file().require_room(0);
        journal_.file().write(Database::Outlasts::crash,
                              [&](Database& database) { contents::store(database, pieces); });
      });
    };
    std::optional<RunOutcome> success = driver_->run(job, store);
    return success ? std::move(*success) : explain_ending(job);
  } catch (const Impossible& refusal) {
    return {RunOutcome::failed, refusal.what()};
  } catch (const Refusal& refusal) {
    // A local user may be unknown only for now, as while the machine's directory service starts.
    return {refusal.code() == grpc::UNAUTHENTICATED ? RunOutcome::failed : RunOutcome::interrupted, refusal.what()};
  } catch (const DatabaseError& error) {
    return {RunOutcome::interrupted, error.what()};
  } catch (const std::exception& error) {
    return {driver_ ? RunOutcome::crashed : RunOutcome::interrupted, printable(error.what())};
  }
}

void Runner::open_executor(const ReadyJob& job) {
  const std::shared_ptr<Job> executor =
      jobs_.open_detached(job.id, context_.directory.again(job.owner), executor_request(job.submission),
                          [this](const std::string& reason) { return note_wait(reason); });
  note_wait("");
  try {
    auto driver = std::make_shared<Driver>(executor, journal_.file());
    const std::scoped_lock lock(mutex_);
    driver_ = std::move(driver);
  } catch (const std::exception& error) {
    executor->end(Ending::crashed, error.what());
    jobs_.await_removal(*executor);
    throw;
  }
}

RunOutcome Runner::explain_ending(const ReadyJob& job) {
  Job& executor = driver_->executor();
  // The executor may have closed a lane itself, and be about to die or not.
  const Ending ending = jobs_.await_removal(executor, "the job's executor closed its lanes");
  if (ending.cause == Ending::device_failed) {
    const v1::Progress used = driver_->progress();
    arbiter_.refund(*executor.owner(), used.cpu_seconds(), used.gpu_seconds(), in_seconds(Clock::now() - began_));
    Audit::record("allow", "refund", job.owner.label, fmt::format("job={}", job.id));
  }
  return {kind_of(ending), ending.reason, ending.cause == Ending::device_failed};
}

void Runner::retire() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Driver> driver = std::exchange(driver_, nullptr);
  running_ = false;
  lock.unlock();
  if (driver) {
    driver->executor().end(Ending::closed, "its detached jobs are done");
    jobs_.await_removal(driver->executor());
  }
}

void Runner::persist(const std::function<void()>& write) {
  for (;;) {
    try {
      write();
      note_wait("");
      return;
    } catch (const DatabaseError& error) {
      note_wait(error.what());
      std::unique_lock lock(mutex_);
      if (called_off_changed_.wait_for(lock, write_retry_pause, [this] { return called_off_; })) {
        throw;
      }
    }
  }
}

bool Runner::note_wait(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  waits_for_ = reason;
  return !called_off_;
}

void Runner::call_off(std::uint64_t job, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (job == job_) {
    called_off_ = true;
    called_off_changed_.notify_all();
    if (driver_) {
      driver_->executor().end(Ending::closed, reason);
    }
  }
}

bool Runner::was_called_off() const {
  const std::scoped_lock lock(mutex_);
  return called_off_;
}

std::shared_ptr<Driver> Runner::running_driver(std::uint64_t job) const {
  const std::scoped_lock lock(mutex_);
  return job == job_ && running_ ? driver_ : nullptr;
}

void Runner::describe(v1::DetachedJob& job) const {
  if (const auto driver = running_driver(job.job())) {
    *job.mutable_progress() = driver->progress();
    job.set_reason(arbiter_.hindrance(driver->executor()));
  }
  if (const std::scoped_lock lock(mutex_); job.job() == job_ && !waits_for_.empty()) {
    job.set_reason(waits_for_);
  }
}

std::optional<std::string> Runner::log(std::uint64_t job, std::size_t offset) const {
  const auto driver = running_driver(job);
  return driver ? std::optional(driver->log(offset)) : std::nullopt;
}

}  // namespace tandem::daemon
