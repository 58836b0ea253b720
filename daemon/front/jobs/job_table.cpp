#include "daemon/front/jobs/job_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "daemon/front/refusal.hpp"
#include "daemon/front/sharing/grants.hpp"
#include "support/hash.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_name_bytes = 256;
constexpr std::size_t min_secret_bytes = 16;
constexpr std::size_t max_secret_bytes = 64;
constexpr std::uint64_t address_alignment = std::uint64_t{2} << 20;
/// Where user space ends on x86-64.
constexpr std::uint64_t address_limit = std::uint64_t{1} << 47;
constexpr std::size_t endings_remembered = 4096;

void check(const v1::OpenJobRequest& request) {
  if (request.name().size() > max_name_bytes) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("a job's name may have at most {} bytes", max_name_bytes));
  }
  if (request.secret().size() < min_secret_bytes || request.secret().size() > max_secret_bytes) {
    throw Refusal(grpc::INVALID_ARGUMENT,
                  fmt::format("a job's secret must have {} to {} bytes", min_secret_bytes, max_secret_bytes));
  }
  const std::uint64_t base = request.address_base();
  const std::uint64_t bytes = request.address_bytes();
  if (base == 0 || bytes == 0 || (base | bytes) % address_alignment != 0 || base > address_limit ||
      bytes > address_limit - base) {
    throw Refusal(grpc::INVALID_ARGUMENT,
                  fmt::format("address_base and address_bytes must be positive multiples of 2 MiB, and the range must "
                              "end below {:#x}",
                              address_limit));
  }
}

bool may_manage(const User& user, const JobIdentity& job) { return user.administrator || user == job.owner; }

Refusal no_such_job(std::uint64_t id) {
  return {grpc::NOT_FOUND, fmt::format("you have no job {} on this daemon", id)};
}

}  // namespace

JobTable::JobTable(const JobContext& context) : context_(context), totals_(context.probe.devices_size()) {}

JobTable::~JobTable() { shut_down(); }

std::uint64_t JobTable::open(const User& user, const v1::OpenJobRequest& request) {
  check(request);
  const std::string secret_hash = support::sha256(request.secret());
  const std::scoped_lock lock(mutex_);
  if (shut_down_) {
    throw Refusal(grpc::UNAVAILABLE, "the daemon is shutting down");
  }
  std::size_t open_jobs = 0;
  for (const auto& [id, job] : jobs_) {
    if (!job->ending()) {
      if (job->identity().owner == user && job->identity().secret_hash == secret_hash) {
        return id;
      }
      ++open_jobs;
    }
  }
  if (open_jobs >= context_.config.max_jobs) {
    throw Refusal(grpc::RESOURCE_EXHAUSTED,
                  fmt::format("the daemon already has {} jobs, which is its limit (max_jobs)", open_jobs));
  }

  const std::uint64_t id = totals_.opened + 1;
  auto job =
      std::make_shared<Job>(context_, JobIdentity{id, user, secret_hash}, request, grant_for_job(context_.config));
  std::thread(&JobTable::supervise, this, job).detach();
  ++supervisors_;
  ++totals_.opened;
  jobs_.emplace(id, std::move(job));
  return id;
}

void JobTable::supervise(std::shared_ptr<Job> job) {
  const Ending ending = job->supervise();
  {
    const std::scoped_lock lock(mutex_);
    jobs_.erase(job->identity().id);
    ended_.push_back({job->identity(), ending.reason});
    if (ended_.size() > endings_remembered) {
      ended_.pop_front();
    }
    ++totals_.ended[ending.cause];
    totals_.usage += job->usage();
    last_ending_ = Clock::now();
  }
  // Freeing a large heap takes time, so the table is not held meanwhile.
  job.reset();
  std::unique_lock lock(mutex_);
  --supervisors_;
  std::notify_all_at_thread_exit(supervisor_left_, std::move(lock));
}

const JobTable::EndedJob* JobTable::find_ended(std::uint64_t id) const {
  const auto found =
      std::find_if(ended_.rbegin(), ended_.rend(), [&](const EndedJob& job) { return job.identity.id == id; });
  return found != ended_.rend() ? &*found : nullptr;
}

std::shared_ptr<Job> JobTable::find(const User& user, const v1::LaneKey& key) const {
  const std::string secret_hash = support::sha256(key.secret());
  const auto opens = [&](const JobIdentity& job) { return job.owner == user && job.secret_hash == secret_hash; };
  const std::scoped_lock lock(mutex_);
  if (const auto found = jobs_.find(key.job()); found != jobs_.end() && opens(found->second->identity())) {
    return found->second;
  }
  if (const EndedJob* job = find_ended(key.job()); job != nullptr && opens(job->identity)) {
    throw Refusal(grpc::ABORTED, job->reason);
  }
  throw no_such_job(key.job());
}

void JobTable::close(const User& user, std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = jobs_.find(id); found != jobs_.end() && may_manage(user, found->second->identity())) {
    found->second->end(Ending::closed, "the job was closed by " + user.label);
  } else if (const EndedJob* job = find_ended(id); job == nullptr || !may_manage(user, job->identity)) {
    throw no_such_job(id);
  }
}

std::vector<v1::JobInfo> JobTable::list(const User& user) const {
  std::vector<v1::JobInfo> visible;
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, job] : jobs_) {
    if (may_manage(user, job->identity()) && !job->ending()) {
      visible.push_back(job->info());
    }
  }
  return visible;
}

bool JobTable::has_jobs(const User& owner) const {
  const std::scoped_lock lock(mutex_);
  return std::any_of(jobs_.begin(), jobs_.end(),
                     [&](const auto& entry) { return entry.second->identity().owner == owner; });
}

JobTotals JobTable::totals() const {
  const std::scoped_lock lock(mutex_);
  JobTotals totals = totals_;
  for (const auto& [id, job] : jobs_) {
    totals.usage += job->usage();
    totals.open.push_back(job->info());
  }
  return totals;
}

std::optional<Clock::time_point> JobTable::idle_since() const {
  const std::scoped_lock lock(mutex_);
  return jobs_.empty() ? std::optional(last_ending_) : std::nullopt;
}

std::size_t JobTable::shut_down() {
  std::unique_lock lock(mutex_);
  shut_down_ = true;
  const std::size_t count = jobs_.size();
  for (const auto& [id, job] : jobs_) {
    job->end(Ending::shutdown, "the daemon was shut down");
  }
  supervisor_left_.wait(lock, [this] { return supervisors_ == 0; });
  return count;
}

}  // namespace tandem::daemon
