#include "daemon/front/detached/job_queue.hpp"

#include <algorithm>

#include "daemon/front/refusal.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

/// For this long an executor goes on to further jobs of its kin, out of their turn. Starting one takes a hundredth of
/// that.
constexpr auto executor_turn = 2s;
/// How long it waits for one, as from a program that submits in a loop.
constexpr auto executor_patience = 100ms;
constexpr auto retry_pause = 1s;
/// The time of day can be set.
constexpr std::chrono::seconds longest_sleep = 1h;

}  // namespace

JobQueue::JobQueue(const JobContext& context, JobTable& jobs, Arbiter& arbiter, Journal& journal)
    : context_(context), jobs_(jobs), arbiter_(arbiter), journal_(journal), thread_([this] { dispatch(); }) {}

JobQueue::~JobQueue() {
  stop();
  thread_.join();
  for (Slot& slot : slots_) {
    slot.thread.join();
  }
}

void JobQueue::note_change() {
  dispatch_due_ = true;
  ++changes_;
  dispatch_wanted_.notify_one();
  changed_.notify_all();
}

void JobQueue::reconsider() {
  const std::scoped_lock lock(mutex_);
  note_change();
}

void JobQueue::reconsider_and_tidy() {
  const std::scoped_lock lock(mutex_);
  tidying_due_ = true;
  note_change();
}

void JobQueue::stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  for (const Slot& slot : slots_) {
    slot.runner->call_off(slot.job, "the daemon was shut down");
  }
  note_change();
}

// -------------------------------------------------------------------------------------------------------- Starting

void JobQueue::dispatch() {
  Clock::time_point next_tidying;
  for (std::unique_lock lock(mutex_); !stopping_;) {
    dispatch_due_ = false;
    slots_.remove_if([](const Slot& slot) { return slot.finished; });
    Clock::time_point next = Clock::now() + retry_pause;
    try {
      next = start_jobs();
    } catch (const std::exception& error) {
      log_warning("cannot start detached jobs: " + printable(error.what()));
    }
    if (std::exchange(tidying_due_, false) || Clock::now() >= next_tidying) {
      lock.unlock();
      next_tidying = tidy();
      lock.lock();
    }
    dispatch_wanted_.wait_until(lock, std::min(next, next_tidying), [this] { return dispatch_due_; });
  }
}

Clock::time_point JobQueue::tidy() {
  const std::chrono::seconds keep_time = context_.config->keep_time;
  try {
    if (journal_.tidy(keep_time)) {
      // Others get the journal in between.
      return Clock::now() + 1ms;
    }
    const std::int64_t end = journal_.earliest_end();
    const std::chrono::seconds age(end != 0 ? std::time(nullptr) - end : 0);
    return Clock::now() + std::min(keep_time - age, longest_sleep);
  } catch (const DatabaseError& error) {
    log_warning("cannot free what the journal no longer needs: " + printable(error.what()));
    return Clock::now() + 10 * retry_pause;
  }
}

Clock::time_point JobQueue::start_jobs() {
  std::erase_if(pauses_, [](const auto& entry) { return entry.second.until <= Clock::now(); });
  if (jobs_.draining().empty()) {
    for (const std::string& owner : journal_.queued_owners()) {
      if (!pauses_.contains(owner)) {
        start_jobs_of(owner);
      }
    }
  }
  Clock::time_point next = never;
  for (const auto& [owner, pause] : pauses_) {
    next = std::min(next, pause.until);
  }
  return next;
}

void JobQueue::start_jobs_of(const std::string& owner) {
  for (std::size_t running = std::ranges::count(slots_, owner, &Slot::owner);
       running < context_.config->running_per_user; ++running) {
    std::optional<ReadyJob> job = journal_.next_of_owner(owner, taken());
    if (!job || (running > 0 && running >= most_running(job->owner))) {
      return;
    }
    std::list<Slot> added;
    Slot& slot =
        added.emplace_back(Slot{owner, job->id, std::make_shared<Runner>(context_, jobs_, arbiter_, journal_)});
    slot.runner->assign(job->id);
    slot.thread = std::jthread(&JobQueue::work, this, std::ref(slot), std::move(*job));
    slots_.splice(slots_.end(), added);
  }
}

/// One place is left for the user's attached jobs, such as the program that submits more.
std::size_t JobQueue::most_running(const User& owner) const {
  try {
    const std::int64_t limit = context_.directory.again(owner).limits.jobs;
    return limit > 0 ? limit - 1 : SIZE_MAX;
  } catch (const Refusal&) {
    return 0;
  }
}

std::set<std::uint64_t> JobQueue::taken() const {
  std::set<std::uint64_t> ids;
  for (const Slot& slot : slots_) {
    ids.insert(slot.job);
  }
  return ids;
}

std::optional<ReadyJob> JobQueue::await_kin(const ReadyJob& done, Clock::time_point turn_end,
                                            std::unique_lock<std::mutex>& lock) {
  const Clock::time_point deadline = std::min(turn_end, Clock::now() + executor_patience);
  while (!stopping_ && Clock::now() < deadline && jobs_.draining().empty()) {
    if (std::optional<ReadyJob> next = journal_.next_of_kin(done.kin, taken())) {
      return next;
    }
    // Another kind of job may be waiting for this place.
    if (journal_.next_of_owner(done.owner.key, taken())) {
      break;
    }
    changed_.wait_until(lock, deadline);
  }
  return std::nullopt;
}

void JobQueue::work(Slot& slot, ReadyJob job) {
  Runner& runner = *slot.runner;
  const Clock::time_point turn_end = Clock::now() + executor_turn;
  RunOutcome outcome{RunOutcome::interrupted};
  try {
    while ((outcome = runner.run(job)).kind == RunOutcome::succeeded) {
      std::unique_lock lock(mutex_);
      note_change();
      std::optional<ReadyJob> next = await_kin(job, turn_end, lock);
      if (!next) {
        break;
      }
      job = std::move(*next);
      runner.assign(slot.job = job.id);
    }
  } catch (const std::exception& error) {
    outcome = {RunOutcome::interrupted, printable(error.what())};
    log_warning("a detached job cannot go on: " + outcome.reason);
  }
  runner.retire();

  const bool pauses =
      outcome.kind == RunOutcome::mishap || (outcome.kind == RunOutcome::interrupted && !runner.was_called_off());
  const std::scoped_lock lock(mutex_);
  if (pauses) {
    const std::chrono::seconds time = outcome.awaits_device ? context_.config->retest_time : retry_pause;
    pauses_[slot.owner] = {Clock::now() + time, job.owner.label, outcome.reason};
  }
  slot.finished = true;
  tidying_due_ = tidying_due_ || outcome.kind != RunOutcome::succeeded;
  note_change();
}

// ---------------------------------------------------------------------------------------------------------- Asking

std::shared_ptr<Runner> JobQueue::runner_of(std::uint64_t job) const {
  const std::scoped_lock lock(mutex_);
  const auto slot = std::ranges::find(slots_, job, &Slot::job);
  return slot != slots_.end() ? slot->runner : nullptr;
}

void JobQueue::call_off(std::uint64_t job, const std::string& reason) {
  if (const auto runner = runner_of(job)) {
    runner->call_off(job, reason);
  }
  reconsider_and_tidy();
}

void JobQueue::describe(v1::DetachedJob& job) const {
  if (const auto runner = runner_of(job.job())) {
    runner->describe(job);
  } else if (const std::string draining = jobs_.draining(); !draining.empty()) {
    job.set_reason("the node starts no jobs: " + draining);
  } else if (job.reason().empty()) {
    const std::scoped_lock lock(mutex_);
    const auto pause = std::ranges::find(pauses_, job.user(), [](const auto& entry) { return entry.second.label; });
    job.set_reason(pause != pauses_.end() ? "it waits for another of its owner's jobs: " + pause->second.reason : "");
  }
}

std::optional<std::string> JobQueue::live_log(std::uint64_t job, std::size_t offset) const {
  const auto runner = runner_of(job);
  return runner ? runner->log(job, offset) : std::nullopt;
}

void JobQueue::wait_until(Clock::time_point deadline, const std::function<bool()>& done) {
  for (std::unique_lock lock(mutex_); !stopping_;) {
    const std::uint64_t seen = changes_;
    lock.unlock();
    if (done() || Clock::now() >= deadline) {
      return;
    }
    lock.lock();
    changed_.wait_until(lock, deadline, [&] { return changes_ != seen; });
  }
}

}  // namespace tandem::daemon
