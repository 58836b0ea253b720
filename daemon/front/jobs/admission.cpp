#include "daemon/front/jobs/admission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/front/jobs/job.hpp"
#include "daemon/front/refusal.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_name_bytes = 256;
constexpr std::uint64_t address_alignment = std::uint64_t{2} << 20;
/// Where user space ends on x86-64.
constexpr std::uint64_t address_limit = std::uint64_t{1} << 47;
constexpr std::uint64_t most_builders_per_user = 4;

std::uint64_t quota_of(const User& user) {
  return user.limits.memory_mib > 0 ? user.limits.memory_mib * mebibyte : UINT64_MAX;
}

std::string in_mib(std::uint64_t bytes) { return fmt::format("{} MiB", bytes / mebibyte + (bytes % mebibyte != 0)); }

}  // namespace

void check_terms(const v1::OpenJobRequest& request) {
  if (request.name().size() > max_name_bytes) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("a job's name may have at most {} bytes", max_name_bytes));
  }
  if (!v1::Priority_IsValid(request.priority())) {
    throw Refusal(grpc::INVALID_ARGUMENT, "a job's priority must be low, normal or high");
  }
  if (request.builds_only() && (request.exclusive() || request.memory_bytes() > 0)) {
    throw Refusal(grpc::INVALID_ARGUMENT, "a job that only builds has neither memory nor exclusive use");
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

void Occupancy::add(const User& user, const v1::OpenJobRequest& request, std::uint64_t allocated_bytes,
                    bool connected) {
  if (request.builds_only()) {
    ++by_user_[user.key].builders;
    return;
  }
  for (Taken* taken : {&all_, &by_user_[user.key]}) {
    ++taken->jobs;
    taken->disconnected += connected ? 0 : 1;
    taken->reserved_bytes += request.memory_bytes();
    taken->bytes += std::max(allocated_bytes, request.memory_bytes());
  }
  ++jobs_by_group_[user.group];
  exclusive_ = exclusive_ || request.exclusive();
}

Occupancy::Taken Occupancy::taken_by(const User& user) const {
  const auto found = by_user_.find(user.key);
  return found != by_user_.end() ? found->second : Taken();
}

void Occupancy::require_possible(const User& user, const v1::OpenJobRequest& request) const {
  if (request.exclusive() && !user.administrator && user.limits.exclusive_seconds == 0) {
    throw Impossible(grpc::PERMISSION_DENIED, "you may not use the node exclusively (exclusive_seconds in its config)");
  }
  const std::uint64_t most = std::min({config_.job_memory_bytes, config_.memory_bytes, quota_of(user)});
  if (request.memory_bytes() > most) {
    throw Impossible(grpc::RESOURCE_EXHAUSTED,
                     fmt::format("the job asks for {}, but a job of yours may have at most {}",
                                 in_mib(request.memory_bytes()), in_mib(most)));
  }
}

std::optional<Obstacle> Occupancy::obstacle(const User& user, const v1::OpenJobRequest& request) const {
  const Taken own = taken_by(user);
  if (request.builds_only() && !exclusive_) {
    return own.builders < most_builders_per_user
               ? std::nullopt
               : std::optional(Obstacle{fmt::format("you have {} builds under way", own.builders), Obstacle::own_job});
  }
  const std::string hint =
      own.disconnected > 0 ? fmt::format("; {} of your jobs have no client, see `tandem jobs`", own.disconnected) : "";
  const std::uint64_t needed = std::max<std::uint64_t>(request.memory_bytes(), 1);
  const auto shortage = [&](const char* whose, std::uint64_t taken, std::uint64_t limit, const char* key) {
    return fmt::format("{} jobs have {} of the {} allowed ({}){}{}", whose, in_mib(taken), in_mib(limit), key,
                       request.memory_bytes() > 0 ? ", and this one asks for " + in_mib(needed) : "", hint);
  };

  if (user.limits.jobs > 0 && std::cmp_greater_equal(own.jobs, user.limits.jobs)) {
    return Obstacle{fmt::format("you have {} jobs, which is your limit (jobs){}", own.jobs, hint), Obstacle::own_job};
  }
  if (own.bytes + needed > quota_of(user)) {
    return Obstacle{shortage("your", own.bytes, quota_of(user), "memory_mib"), Obstacle::own_job};
  }
  if (exclusive_) {
    return Obstacle{"another job has exclusive use of the node", Obstacle::none};
  }
  if (all_.jobs >= config_.max_jobs) {
    return Obstacle{fmt::format("the daemon has {} jobs, which is its limit (max_jobs){}", all_.jobs, hint),
                    Obstacle::any_job};
  }
  if (all_.bytes + needed > config_.memory_bytes) {
    return Obstacle{shortage("the node's", all_.bytes, config_.memory_bytes, "memory_mib under [sharing]"),
                    Obstacle::any_job};
  }
  if (request.exclusive() && !can_pause_ && all_.jobs > 0) {
    return Obstacle{"exclusive use must wait for the other jobs to end, since this daemon has no cgroups to pause them",
                    Obstacle::none};
  }
  return std::nullopt;
}

std::uint64_t Occupancy::credit(const User& user, const v1::OpenJobRequest& request) const {
  if (request.builds_only()) {
    return 0;
  }
  return request.memory_bytes() > 0 ? request.memory_bytes()
                                    : std::min({config_.job_memory_bytes, config_.memory_bytes - all_.reserved_bytes,
                                                quota_of(user) - taken_by(user).reserved_bytes});
}

Occupancy::Rank Occupancy::rank(const User& user, const v1::OpenJobRequest& request, std::uint64_t id) const {
  const auto group = jobs_by_group_.find(user.group);
  return {group != jobs_by_group_.end() ? static_cast<double>(group->second) / user.group_weight : 0,
          static_cast<double>(taken_by(user).jobs) / user.weight, -rank_of(request.priority()), id};
}

}  // namespace tandem::daemon
