#include "daemon/front/sharing/shared_cpu.hpp"

#include <algorithm>
#include <cmath>

namespace tandem::daemon {
namespace {

constexpr double largest_weight = 10000;
/// Smaller changes are not worth a system call.
constexpr double least_weight_change = 0.01;
/// Of one processor.
constexpr double noticeable_use = 0.02;
constexpr std::uint64_t no_limit = std::uint64_t{1} << 60;

double reading_of(const Cgroup& cgroup) { return in_seconds(cgroup.usage().processor_time); }

}  // namespace

SharedCpu::SharedCpu(const JobContext& context, UsageBook& book)
    : context_(context), book_(book), processors_(context.processors()) {}

void SharedCpu::add(const Tenant& tenant) {
  Share& share = shares_[tenant.owner->key];
  share.user = tenant.owner;
  if (share.jobs++ == 0) {
    share.cgroup = tenant.job->user_cgroup();
    share.charged_seconds = reading_of(*share.cgroup);
  }
}

void SharedCpu::remove(const Tenant& tenant) {
  const auto entry = shares_.find(tenant.owner->key);
  Share& share = entry->second;
  if (!*share.cgroup) {
    share.ended_jobs_seconds += tenant.job->cpu_seconds();
  }
  if (--share.jobs == 0) {
    const auto last = shares_.extract(entry);
    charge(share, *share.cgroup ? reading_of(*share.cgroup) : share.ended_jobs_seconds);
  }
}

void SharedCpu::charge(Share& share, double reading) {
  const Clock::time_point now = Clock::now();
  const double interval = in_seconds(now - std::exchange(share.charged_at, now));
  const double seconds = std::max(reading - std::exchange(share.charged_seconds, reading), 0.0);
  share.processors_used = interval > 0 ? seconds / interval : 0;
  used_seconds_ += seconds;
  book_.charge(*share.user, UsageBook::cpu, seconds, processors_.size(), interval);
}

bool SharedCpu::measure(const Tenants& tenants) {
  std::map<std::string_view, double> estimates;
  for (const auto& [id, tenant] : tenants) {
    if (!*tenant.job->user_cgroup()) {
      estimates[tenant.owner->key] += tenant.job->cpu_seconds();
    }
  }
  bool in_use = false;
  for (auto& [key, share] : shares_) {
    charge(share, *share.cgroup ? reading_of(*share.cgroup) : share.ended_jobs_seconds + estimates[key]);
    in_use = in_use || share.processors_used > noticeable_use;
  }
  return in_use;
}

void SharedCpu::limit_memory(Share& share) const {
  const std::uint64_t quota = share.user->limits.memory_mib * mebibyte;
  const std::uint64_t limit = quota > 0 ? quota + context_.worker_memory_bytes() : no_limit;
  // A limit below what is in use would kill, so it has to wait.
  if (limit > share.memory_limit || (limit < share.memory_limit && share.cgroup->usage().memory_bytes < limit)) {
    share.cgroup->limit_memory(limit);
    share.memory_limit = limit;
  }
}

void SharedCpu::plan(Tenants& tenants) {
  for (const auto& [id, tenant] : tenants) {
    shares_.at(tenant.owner->key).user = tenant.owner;
  }
  std::vector<scheduler::Shareholder> users;
  std::vector<double> used;
  for (const auto& [key, share] : shares_) {
    users.push_back(share.user->shareholder());
    used.push_back(share.processors_used);
  }
  const scheduler::ProcessorPlan plan =
      scheduler::plan_processors(book_.weigh(std::move(users), UsageBook::cpu), used, processors_.size());

  std::map<std::string_view, std::span<const std::uint32_t>> parts;
  std::span<const std::uint32_t> rest = processors_;
  for (std::size_t place = 0; auto& [key, share] : shares_) {
    const double weight = std::clamp(std::round(plan.weights[place] * largest_weight), 1.0, largest_weight);
    if (std::abs(weight - share.weight) > least_weight_change * weight) {
      share.weight = static_cast<std::uint32_t>(weight);
      share.cgroup->set_weight(share.weight);
    }
    limit_memory(share);
    const std::size_t count = plan.processors[place++];
    parts[key] = count > 0 ? rest.first(count) : std::span<const std::uint32_t>(processors_);
    rest = rest.subspan(count);
  }

  for (auto& [id, tenant] : tenants) {
    const std::span<const std::uint32_t> part = parts.at(tenant.owner->key);
    if (!std::ranges::equal(part, tenant.grant.processors())) {
      tenant.grant.mutable_processors()->Assign(part.begin(), part.end());
      tenant.urgent = tenant.urgent || part.size() == processors_.size();
    }
  }
}

}  // namespace tandem::daemon
