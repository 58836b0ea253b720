#include "scheduler/fair_share_gpu.hpp"

#include <algorithm>
#include <string_view>

namespace tandem::scheduler {
namespace {

std::uint64_t rest(std::uint64_t whole, std::uint64_t part) { return whole - std::min(whole, part); }

/// Bytes of all jobs, and of each user's.
class Tally {
 public:
  explicit Tally(std::uint64_t capacity) : capacity_(capacity) {}

  void add(const MemoryClaim& claim, std::uint64_t bytes) {
    all_ += bytes;
    by_user_[claim.user] += bytes;
  }

  /// What the other jobs leave for one that was added with `own` bytes.
  std::uint64_t room_for(const MemoryClaim& claim, std::uint64_t own) {
    return std::min(rest(capacity_, all_ - own), rest(claim.quota, by_user_[claim.user] - own));
  }

 private:
  std::uint64_t capacity_;
  std::uint64_t all_ = 0;
  std::map<std::string_view, std::uint64_t> by_user_;
};

}  // namespace

void Turns::charge(const std::string& user, double seconds, double share) { leads_[user] += seconds / share; }

std::optional<std::string> Turns::next(std::span<const Shareholder> waiting) {
  if (waiting.empty()) {
    return std::nullopt;
  }
  const auto lead_of = [&](const Shareholder& who) {
    const auto found = leads_.find(who.user);
    return found != leads_.end() ? found->second : 0;
  };
  const Shareholder& furthest_behind = *std::ranges::min_element(waiting, {}, lead_of);
  const double least = lead_of(furthest_behind);
  for (auto& [user, lead] : leads_) {
    lead -= least;
  }
  std::erase_if(leads_, [](const auto& entry) { return entry.second <= 0; });
  return furthest_behind.user;
}

std::vector<std::uint64_t> memory_limits(std::span<const MemoryClaim> claims, std::uint64_t capacity) {
  Tally planned(capacity);
  Tally actual(capacity);
  std::vector<std::uint64_t> limits;
  for (const MemoryClaim& claim : claims) {
    limits.push_back(std::min(std::max(claim.held, claim.needed), planned.room_for(claim, 0)));
    planned.add(claim, limits.back());
    actual.add(claim, claim.held);
  }
  for (std::size_t index = 0; index < claims.size(); ++index) {
    const MemoryClaim& claim = claims[index];
    const std::uint64_t kept = std::min(claim.held, limits[index]);
    limits[index] =
        std::min(planned.room_for(claim, limits[index]), std::max(kept, actual.room_for(claim, claim.held)));
  }
  return limits;
}

}  // namespace tandem::scheduler
