#include "daemon/front/jobs/job_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "daemon/front/identity/audit.hpp"
#include "daemon/front/sharing/arbiter.hpp"
#include "support/hash.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t min_secret_bytes = 16;
constexpr std::size_t max_secret_bytes = 64;
constexpr std::size_t endings_remembered = 4096;
constexpr std::chrono::seconds longest_open_call{1};
constexpr const char* stopping_reason = "the daemon is shutting down";

void check_secret(const v1::OpenJobRequest& request) {
  if (request.secret().size() < min_secret_bytes || request.secret().size() > max_secret_bytes) {
    throw Refusal(grpc::INVALID_ARGUMENT,
                  fmt::format("a job's secret must have {} to {} bytes", min_secret_bytes, max_secret_bytes));
  }
}

Refusal no_such_job(std::uint64_t id) {
  return {grpc::NOT_FOUND, fmt::format("you have no job {} on this daemon", id)};
}

}  // namespace

JobTable::JobTable(const JobContext& context, Arbiter& arbiter)
    : context_(context), arbiter_(arbiter), totals_(context.device_count()) {}

JobTable::~JobTable() { shut_down(); }

std::vector<std::shared_ptr<Job>> JobTable::open_jobs() const {
  std::vector<std::shared_ptr<Job>> open;
  for (const auto& [id, job] : jobs_) {
    if (!job->ending()) {
      open.push_back(job);
    }
  }
  return open;
}

// --------------------------------------------------------------------------------------------------------- Opening

JobTable::Opening JobTable::open(const User& user, const v1::OpenJobRequest& request, const Liveness& alive) {
  check_terms(request);
  check_secret(request);
  const std::string secret_hash = support::sha256(request.secret());
  const Clock::time_point deadline = Clock::now() + longest_open_call;
  std::unique_lock lock(mutex_);
  while (true) {
    Opening opening = try_to_open(user, request, secret_hash, next_id_);
    if (opening.waiting_reason.empty() || changed_.wait_until(lock, deadline) == std::cv_status::timeout || !alive()) {
      return opening;
    }
  }
}

std::shared_ptr<Job> JobTable::open_detached(std::uint64_t id, const User& user, v1::OpenJobRequest request,
                                             const std::function<bool(const std::string&)>& keep_waiting) {
  // No client's secret has this for its hash.
  const std::string secret_hash = fmt::format("detached {}", id);
  for (std::unique_lock lock(mutex_);;) {
    std::uint64_t ticket_id = id;
    const Opening opening = try_to_open(user, request, secret_hash, ticket_id);
    if (opening.waiting_reason.empty()) {
      return jobs_.at(id);
    }
    lock.unlock();
    // Once it has given up, the next attempt takes its ticket away.
    request.set_may_wait(keep_waiting(opening.waiting_reason));
    lock.lock();
    if (request.may_wait()) {
      changed_.wait_for(lock, longest_open_call);
    }
  }
}

Ending JobTable::await_removal(Job& job, const std::string& reason) {
  std::unique_lock lock(mutex_);
  const auto is_gone = [&] { return !jobs_.contains(job.identity().id); };
  if (!reason.empty() && !changed_.wait_for(lock, context_.config->self_test_time + longest_open_call, is_gone)) {
    job.end(Ending::crashed, reason);
  }
  changed_.wait(lock, is_gone);
  return *job.ending();
}

std::uint64_t JobTable::take_id() {
  const std::scoped_lock lock(mutex_);
  return next_id_++;
}

void JobTable::number_from(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  next_id_ = std::max(next_id_, id);
}

void JobTable::require_admitting(const User& user) const {
  const std::scoped_lock lock(mutex_);
  check_admitting(user);
}

void JobTable::check_admitting(const User& user) const {
  if (stopping_) {
    throw Refusal(grpc::UNAVAILABLE, stopping_reason);
  }
  if (!drain_reason_.empty() && !user.administrator) {
    throw Refusal(grpc::FAILED_PRECONDITION, "the node takes no new jobs: " + drain_reason_);
  }
}

JobTable::Opening JobTable::try_to_open(const User& user, const v1::OpenJobRequest& request,
                                        const std::string& secret_hash, std::uint64_t& next_id) {
  const auto config = context_.config.get();
  Occupancy occupancy(*config, static_cast<bool>(context_.launcher.cgroup()));
  for (const auto& job : open_jobs()) {
    if (job->identity().is_client(user, secret_hash)) {
      return {job->identity().id, job->memory_credit()};
    }
    const ClientLink::Presence client = job->client().presence();
    occupancy.add(*job->owner(), job->request(), job->memory_bytes(), client.connected || !client.ever_connected);
  }

  Ticket& ticket = waiting_.ask(user, request, secret_hash, next_id);
  const auto leave = [&] {
    waiting_.remove(ticket);
    changed_.notify_all();
  };
  try {
    check_admitting(user);
    occupancy.require_possible(user, ticket.request);
    if (const auto obstacle = waiting_.obstacle(ticket, occupancy)) {
      make_room(ticket, *obstacle);
      if (!request.may_wait()) {
        throw Refusal(grpc::RESOURCE_EXHAUSTED, obstacle->reason);
      }
      if (std::exchange(ticket.reason, obstacle->reason).empty()) {
        Audit::record("wait", "open_job", user.label,
                      fmt::format("job={} reason={:?}", ticket.identity.id, ticket.reason));
      }
      return {.id = ticket.identity.id, .waiting_reason = ticket.reason};
    }
    Opening opening{ticket.identity.id, occupancy.credit(user, ticket.request)};
    start(ticket, opening.memory_credit);
    leave();
    return opening;
  } catch (...) {
    leave();
    throw;
  }
}

void JobTable::start(const Ticket& ticket, std::uint64_t credit) {
  auto job = std::make_shared<Job>(context_, arbiter_, ticket.identity, ticket.owner, ticket.request, credit);
  try {
    arbiter_.add(job);
    std::thread(&JobTable::supervise, this, job).detach();
  } catch (...) {
    arbiter_.remove(*job);
    throw;
  }
  ++supervisors_;
  ++totals_.opened;
  totals_.waits.observe(in_seconds(Clock::now() - ticket.arrived));
  jobs_.emplace(ticket.identity.id, std::move(job));
  Audit::record("allow", "open_job", ticket.owner.label,
                fmt::format("job={} group={} exclusive={} name={:?}", ticket.identity.id, ticket.owner.group,
                            ticket.request.exclusive(), ticket.request.name()));
}

/// A client that was killed cannot be told from one that sleeps, so long leases alone would let dead jobs fill the
/// node.
void JobTable::make_room(const Ticket& ticket, const Obstacle& obstacle) {
  if (obstacle.remedy == Obstacle::none || open_jobs().size() < jobs_.size()) {
    return;
  }
  const std::chrono::seconds lease = context_.config->contested_lease;
  Clock::time_point earliest = Clock::now() - lease;
  Job* abandoned = nullptr;
  for (const auto& [id, job] : jobs_) {
    const Clock::time_point last_seen = job->client().presence().last_seen;
    if (last_seen < earliest && (obstacle.remedy == Obstacle::any_job || job->identity().owner == ticket.owner.key)) {
      earliest = last_seen;
      abandoned = job.get();
    }
  }
  if (abandoned != nullptr) {
    abandoned->end(Ending::lease_expired,
                   fmt::format("the job's lease ran out: no client was connected for {} s, and another job needed its "
                               "place (contested_lease_seconds in the daemon's config)",
                               lease.count()));
  }
}

void JobTable::supervise(std::shared_ptr<Job> job) {
  const Ending ending = job->supervise();
  const auto owner = job->owner();
  arbiter_.remove(*job);
  Audit::record(
      "end", "end_job", owner->label,
      fmt::format("job={} cause={} reason={:?}", job->identity().id, Ending::cause_names[ending.cause], ending.reason));
  std::unique_lock lock(mutex_);
  jobs_.erase(job->identity().id);
  ended_.push_back({job->identity(), ending.reason});
  if (ended_.size() > endings_remembered) {
    ended_.pop_front();
  }
  ++totals_.ended[ending.cause];
  totals_.usage += job->status().usage();
  last_ending_ = Clock::now();
  changed_.notify_all();
  const bool expect_more = !stopping_ && ending.cause != Ending::access_withdrawn;
  lock.unlock();

  // Freeing a large heap takes time, so the table is not held meanwhile.
  job.reset();
  if (expect_more) {
    context_.launcher.keep_ready(context_.worker_options(owner->key, owner->limits));
  }
  lock.lock();
  --supervisors_;
  std::notify_all_at_thread_exit(supervisor_left_, std::move(lock));
}

// ---------------------------------------------------------------------------------------------- Finding and listing

const JobTable::EndedJob* JobTable::find_ended(std::uint64_t id) const {
  const auto found =
      std::find_if(ended_.rbegin(), ended_.rend(), [&](const EndedJob& job) { return job.identity.id == id; });
  return found != ended_.rend() ? &*found : nullptr;
}

std::shared_ptr<Job> JobTable::find(const User& user, const v1::LaneKey& key) const {
  const std::string secret_hash = support::sha256(key.secret());
  const std::scoped_lock lock(mutex_);
  if (const auto found = jobs_.find(key.job());
      found != jobs_.end() && found->second->identity().is_client(user, secret_hash)) {
    return found->second;
  }
  if (const EndedJob* job = find_ended(key.job()); job != nullptr && job->identity.is_client(user, secret_hash)) {
    throw Refusal(grpc::ABORTED, job->reason);
  }
  throw no_such_job(key.job());
}

void JobTable::close(const User& user, std::uint64_t id) {
  const std::string reason = "the job was closed by " + user.label;
  const std::scoped_lock lock(mutex_);
  if (const auto found = jobs_.find(id); found != jobs_.end() && found->second->identity().may_be_managed_by(user)) {
    found->second->end(Ending::closed, reason);
  } else if (!waiting_.cancel(user, id, reason)) {
    if (const EndedJob* job = find_ended(id); job == nullptr || !job->identity.may_be_managed_by(user)) {
      throw no_such_job(id);
    }
  }
  changed_.notify_all();
  Audit::record("allow", "close_job", user.label, fmt::format("job={}", id));
}

std::vector<v1::JobInfo> JobTable::list(const User& user) const {
  std::unique_lock lock(mutex_);
  std::vector<v1::JobInfo> visible = waiting_.list(user);
  const auto jobs = open_jobs();
  lock.unlock();
  for (const auto& job : jobs) {
    if (job->identity().may_be_managed_by(user)) {
      visible.emplace_back(job->info()).set_reason(arbiter_.hindrance(*job));
    }
  }
  std::ranges::sort(visible, {}, &v1::JobInfo::job);
  return visible;
}

std::vector<v1::JobInfo> JobTable::list_all() const {
  return list({.key = {}, .name = {}, .label = {}, .administrator = true});
}

std::size_t JobTable::count_jobs_of(const std::string& user_key) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(jobs_, [&](const auto& entry) { return entry.second->identity().owner == user_key; });
}

JobTotals JobTable::totals() const {
  const std::scoped_lock lock(mutex_);
  JobTotals totals = totals_;
  for (const auto& [id, job] : jobs_) {
    totals.usage += job->status().usage();
  }
  return totals;
}

// ------------------------------------------------------------------------------------------------ The node as a whole

void JobTable::review() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, job] : jobs_) {
    job->review();
  }
  changed_.notify_all();
}

void JobTable::drain(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  drain_reason_ = reason;
  changed_.notify_all();
}

void JobTable::stop_admitting() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

std::string JobTable::draining() const {
  const std::scoped_lock lock(mutex_);
  return stopping_ ? stopping_reason : drain_reason_;
}

bool JobTable::has_clients() const {
  // A client that has just opened its job, or lost its connection, is likely to turn up.
  const Clock::time_point lately = Clock::now() - std::chrono::seconds(2);
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(open_jobs(), [&](const auto& job) { return job->client().presence().last_seen > lately; });
}

std::optional<Clock::time_point> JobTable::idle_since() const {
  const std::scoped_lock lock(mutex_);
  return jobs_.empty() ? std::optional(last_ending_) : std::nullopt;
}

std::size_t JobTable::shut_down() {
  stop_admitting();
  std::unique_lock lock(mutex_);
  const std::size_t count = jobs_.size();
  for (const auto& [id, job] : jobs_) {
    job->end(Ending::shutdown, "the daemon was shut down");
  }
  supervisor_left_.wait(lock, [this] { return supervisors_ == 0; });
  return count;
}

}  // namespace tandem::daemon
