#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/front/sharing/tenant.hpp"
#include "daemon/front/sharing/usage_book.hpp"

namespace tandem::daemon {

/// Shares the processors and the host's memory, through the weight and the limit of each user's cgroup. The kernel
/// does the rest, so the shares hold whatever an executor does. Not thread-safe.
class SharedCpu {
 public:
  SharedCpu(const JobContext& context, UsageBook& book);

  void add(const Tenant& tenant);
  void remove(const Tenant& tenant);

  /// Charges each user for the time since the last call. Returns whether anybody used a noticeable amount.
  bool measure(const Tenants& tenants);
  /// Sets the cgroups, and the processors in the grants.
  void plan(Tenants& tenants);

  /// Since the daemon started, as if all processors had been busy together.
  [[nodiscard]] double busy_seconds() const { return used_seconds_ / static_cast<double>(processors_.size()); }

 private:
  struct Share {
    std::shared_ptr<const User> user;
    SharedCgroup cgroup;
    std::size_t jobs = 0;
    /// The reading of the cgroup, or else the sum of the jobs' estimates, that has been charged.
    double charged_seconds = 0;
    Clock::time_point charged_at = Clock::now();
    double ended_jobs_seconds = 0;
    double processors_used = 0;
    // As the cgroup has them.
    std::uint32_t weight = 0;
    std::uint64_t memory_limit = 0;
  };

  void charge(Share& share, double reading);
  void limit_memory(Share& share) const;

  const JobContext context_;
  UsageBook& book_;
  const std::vector<std::uint32_t> processors_;
  /// By the users' keys.
  std::map<std::string, Share> shares_;
  double used_seconds_ = 0;
};

}  // namespace tandem::daemon
