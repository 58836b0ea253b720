#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "daemon/front/identity/user.hpp"
#include "scheduler/fair_share.hpp"
#include "tandem/v1/administration.pb.h"

namespace tandem::daemon {

/// What each user and group has used, ever and lately. It is stored as a UsageReport in JSON. Not thread-safe.
class UsageBook {
 public:
  enum Resource : std::uint8_t { cpu, gpu };

  /// Reads the file if it exists. A damaged one is set aside with a warning; one of a later version is an error.
  UsageBook(std::filesystem::path file, std::chrono::seconds half_life);
  /// May be called from any thread.
  void save(const v1::UsageReport& report) const noexcept;

  void set_half_life(std::chrono::seconds half_life);
  void count_job(const User& user);
  /// The user had `seconds` of single devices or processors, of which there are `units`, over the `interval` until now.
  void charge(const User& user, Resource resource, double seconds, std::size_t units, double interval);
  /// Takes such a charge back. The figures since the daemon started keep it, as they never fall.
  void refund(const User& user, Resource resource, double seconds, std::size_t units, double interval);
  /// The users' weights, lowered for what they have used lately.
  [[nodiscard]] std::vector<scheduler::Shareholder> weigh(std::vector<scheduler::Shareholder> users,
                                                          Resource resource) const;

  [[nodiscard]] v1::UsageReport report() const;

  /// Seconds by Resource, since the daemon started. They are by a user's label, and past the first hundred users all
  /// go to `other_users`, so that the metrics stay small.
  static constexpr const char* other_users = "(others)";
  using Totals = std::map<std::string, std::array<double, 2>>;
  [[nodiscard]] const Totals& since_start() const { return since_start_; }

 private:
  /// `seconds` may be negative.
  void enter(const User& user, Resource resource, double seconds, std::size_t units, double interval);
  void restore(const v1::UsageReport& report);
  /// The user's and the group's.
  std::array<v1::Account*, 2> entries_of(const User& user);
  std::array<double, 2>& totals_of(const User& user);

  const std::filesystem::path file_;
  std::array<scheduler::UsageHistory, 2> history_;
  std::map<std::string, v1::Account> users_;
  std::map<std::string, v1::Account> groups_;
  Totals since_start_;
};

}  // namespace tandem::daemon
