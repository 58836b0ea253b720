// Whether a job fits, and which of those that wait goes first. Pure logic.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "daemon/front/identity/user.hpp"
#include "tandem/v1/node.pb.h"

namespace tandem::daemon {

/// Throws Refusal unless the name, priority and addresses will do.
void check_terms(const v1::OpenJobRequest& request);

struct Obstacle {
  /// Whose job would have to end for the obstacle to go.
  enum Remedy : std::uint8_t { none, own_job, any_job };

  std::string reason;
  Remedy remedy;
};

/// What the open jobs have taken, and what that leaves for another.
class Occupancy {
 public:
  /// A daemon that cannot pause jobs lets an exclusive one wait until there are no others.
  Occupancy(const Config& config, bool can_pause) : config_(config), can_pause_(can_pause) {}

  void add(const User& user, const v1::OpenJobRequest& request, std::uint64_t allocated_bytes, bool connected);

  /// Throws Impossible.
  void require_possible(const User& user, const v1::OpenJobRequest& request) const;
  [[nodiscard]] std::optional<Obstacle> obstacle(const User& user, const v1::OpenJobRequest& request) const;
  /// What a job that fits may allocate.
  [[nodiscard]] std::uint64_t credit(const User& user, const v1::OpenJobRequest& request) const;

  /// Of the jobs that fit, the lowest goes first: by the jobs that its group and then its user have for their weights,
  /// then by priority, then by age.
  using Rank = std::tuple<double, double, int, std::uint64_t>;
  [[nodiscard]] Rank rank(const User& user, const v1::OpenJobRequest& request, std::uint64_t id) const;

 private:
  struct Taken {
    std::uint64_t jobs = 0;
    std::uint64_t disconnected = 0;
    /// Jobs that only build, which count for nothing else.
    std::uint64_t builders = 0;
    std::uint64_t reserved_bytes = 0;
    /// Each job's allocations or reservation, whichever is more.
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] Taken taken_by(const User& user) const;

  const Config& config_;
  const bool can_pause_;
  Taken all_;
  std::map<std::string, Taken> by_user_;
  std::map<std::string, std::uint64_t> jobs_by_group_;
  bool exclusive_ = false;
};

}  // namespace tandem::daemon
