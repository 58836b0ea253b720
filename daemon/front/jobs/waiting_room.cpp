#include "daemon/front/jobs/waiting_room.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/front/refusal.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

constexpr auto place_kept_time = 10s;
/// A client that is there asks at least once a second, so others do not stand back for one that has been silent longer.
constexpr auto longest_silence = 2s;

bool is_waiting(const Ticket& ticket, Clock::duration silence) {
  return !ticket.cancelled && Clock::now() < ticket.last_asked + silence;
}

}  // namespace

v1::JobInfo Ticket::info() const {
  v1::JobInfo info = describe_request(identity.id, owner, request);
  info.set_state("waiting");
  info.set_reason(reason);
  info.set_age_seconds(std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - arrived).count());
  return info;
}

Ticket& WaitingRoom::ask(const User& user, const v1::OpenJobRequest& request, const std::string& secret_hash,
                         std::uint64_t& next_id) {
  const Clock::time_point now = Clock::now();
  tickets_.remove_if([&](const Ticket& ticket) { return now >= ticket.last_asked + place_kept_time; });
  for (Ticket& ticket : tickets_) {
    if (ticket.identity.is_client(user, secret_hash)) {
      if (ticket.cancelled) {
        throw Refusal(grpc::ABORTED, *ticket.cancelled);
      }
      ticket.owner = user;
      ticket.last_asked = now;
      return ticket;
    }
  }
  const auto own = std::ranges::count_if(tickets_, [&](const Ticket& ticket) { return ticket.owner.key == user.key; });
  if (std::cmp_greater_equal(own, max_per_user)) {
    throw Refusal(grpc::RESOURCE_EXHAUSTED, fmt::format("at most {} of your jobs may wait at once", max_per_user));
  }
  Ticket& ticket = tickets_.emplace_back(Ticket{{next_id++, user.key, user.credential, secret_hash}, user, request});
  ticket.request.DiscardUnknownFields();
  return ticket;
}

void WaitingRoom::remove(const Ticket& ticket) {
  tickets_.erase(std::ranges::find_if(tickets_, [&](const Ticket& other) { return &other == &ticket; }));
}

bool WaitingRoom::cancel(const User& user, std::uint64_t id, const std::string& reason) {
  for (Ticket& ticket : tickets_) {
    if (ticket.identity.id == id && ticket.identity.may_be_managed_by(user)) {
      ticket.cancelled = reason;
      return true;
    }
  }
  return false;
}

std::optional<Obstacle> WaitingRoom::obstacle(const Ticket& ticket, const Occupancy& occupancy) const {
  if (auto own = occupancy.obstacle(ticket.owner, ticket.request)) {
    return own;
  }
  const auto rank_of = [&](const Ticket& any) { return occupancy.rank(any.owner, any.request, any.identity.id); };
  const Occupancy::Rank rank = rank_of(ticket);
  const auto goes_first = [&](const Ticket& other) {
    return is_waiting(other, longest_silence) && rank_of(other) < rank &&
           !occupancy.obstacle(other.owner, other.request);
  };
  return std::ranges::any_of(tickets_, goes_first) ? std::optional(Obstacle{"another job goes first", Obstacle::none})
                                                   : std::nullopt;
}

std::vector<v1::JobInfo> WaitingRoom::list(const User& user) const {
  std::vector<v1::JobInfo> visible;
  for (const Ticket& ticket : tickets_) {
    if (is_waiting(ticket, place_kept_time) && ticket.identity.may_be_managed_by(user)) {
      visible.push_back(ticket.info());
    }
  }
  return visible;
}

}  // namespace tandem::daemon
