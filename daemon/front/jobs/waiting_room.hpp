#pragma once

#include <list>
#include <optional>
#include <string>

#include "daemon/front/jobs/admission.hpp"
#include "daemon/front/jobs/job.hpp"

namespace tandem::daemon {

/// A job that has not started. It has an id, but no workers.
struct Ticket {
  [[nodiscard]] v1::JobInfo info() const;

  JobIdentity identity;
  User owner;
  v1::OpenJobRequest request;
  Clock::time_point arrived = Clock::now();
  Clock::time_point last_asked = arrived;
  /// Why it waits; empty at first.
  std::string reason = {};
  /// Why it was cancelled, for its client's next call.
  std::optional<std::string> cancelled = {};
};

/// The jobs whose clients keep asking for them to start. Not thread-safe.
class WaitingRoom {
 public:
  static constexpr std::size_t max_per_user = 256;

  /// The ticket for a request, which gets `next_id` and moves that on if it is new. Throws Refusal if the user has too
  /// many, or if it was cancelled. It stays valid until the next call that is not const.
  Ticket& ask(const User& user, const v1::OpenJobRequest& request, const std::string& secret_hash,
              std::uint64_t& next_id);
  void remove(const Ticket& ticket);
  /// False if the user has no such job.
  bool cancel(const User& user, std::uint64_t id, const std::string& reason);

  /// A job that does not fit holds nobody up.
  [[nodiscard]] std::optional<Obstacle> obstacle(const Ticket& ticket, const Occupancy& occupancy) const;
  /// Those that are waiting, and that the user may see.
  [[nodiscard]] std::vector<v1::JobInfo> list(const User& user) const;

 private:
  std::list<Ticket> tickets_;
};

}  // namespace tandem::daemon
