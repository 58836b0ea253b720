#include "scheduler/fair_share.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>

namespace tandem::scheduler {
namespace {

constexpr double most_halvings = 3;
/// A user who takes this much of their share is assumed to want more.
constexpr double hungry_part = 0.7;
constexpr double saturated_part = 0.8;
constexpr double most_rounding_error = 0.08;

struct Claim {
  double weight = 0;
  double demand = 0;
};

std::vector<double> fill(double amount, std::span<const Claim> claims) {
  std::vector<std::size_t> order(claims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return claims[index].demand / claims[index].weight; });
  // Summed from the back, since subtracting large weights would leave small ones imprecise.
  std::vector<double> weight_from(claims.size() + 1);
  for (std::size_t place = claims.size(); place-- > 0;) {
    weight_from[place] = weight_from[place + 1] + claims[order[place]].weight;
  }
  std::vector<double> given(claims.size());
  for (std::size_t place = 0; place < claims.size(); ++place) {
    const Claim& claim = claims[order[place]];
    given[order[place]] = std::min(claim.demand, amount * (claim.weight / weight_from[place]));
    amount -= given[order[place]];
  }
  return given;
}

/// The positions of each group's users.
std::map<std::string_view, std::vector<std::size_t>> by_group(std::span<const Shareholder> users) {
  std::map<std::string_view, std::vector<std::size_t>> groups;
  for (std::size_t index = 0; index < users.size(); ++index) {
    groups[users[index].group].push_back(index);
  }
  return groups;
}

double penalty(double load, double share) { return std::exp2(-std::min(load / share, most_halvings)); }

/// Whole numbers in proportion to `due`, which sum to `capacity`; all 0 unless each is close.
std::vector<std::size_t> apportion(std::vector<double> due, std::size_t capacity) {
  const double total = std::reduce(due.begin(), due.end());
  std::vector<std::size_t> counts;
  for (double& amount : due) {
    amount *= static_cast<double>(capacity) / total;
    counts.push_back(static_cast<std::size_t>(amount));
  }
  const auto shortfall = [&](std::size_t index) { return due[index] - static_cast<double>(counts[index]); };
  std::vector<std::size_t> order(due.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return std::pair(-shortfall(index), index); });
  for (const std::size_t index : std::span(order).first(capacity - std::reduce(counts.begin(), counts.end()))) {
    ++counts[index];
  }
  const auto close = [&](std::size_t index) { return std::abs(shortfall(index)) <= most_rounding_error * due[index]; };
  return std::ranges::all_of(order, close) ? counts : std::vector<std::size_t>(due.size());
}

}  // namespace

void Loads::charge(const std::string& account, double fraction, double from, double to, double half_life) {
  const double added = std::clamp(fraction, -1e9, 1e9) * (1 - std::exp2(-std::max(to - from, 0.0) / half_life));
  records_[account] = {std::max(of(account, to, half_life) + added, 0.0), to};
}

double Loads::of(const std::string& account, double now, double half_life) const {
  const auto found = records_.find(account);
  return found == records_.end() ? 0
                                 : found->second.load * std::exp2(-std::max(now - found->second.time, 0.0) / half_life);
}

void UsageHistory::charge(const Shareholder& who, double fraction, double from, double to) {
  users.charge(who.user, fraction, from, to, half_life);
  groups.charge(who.group, fraction, from, to, half_life);
}

std::vector<Shareholder> weigh_history(std::vector<Shareholder> contenders, const UsageHistory& history, double now) {
  const std::vector<double> due = fair_shares(contenders);
  for (const auto& [group, members] : by_group(contenders)) {
    double group_due = 0;
    for (const std::size_t member : members) {
      group_due += due[member];
    }
    const double group_load = history.groups.of(std::string(group), now, history.half_life);
    for (const std::size_t member : members) {
      Shareholder& who = contenders[member];
      who.group_weight *= penalty(group_load, group_due);
      who.weight *= penalty(history.users.of(who.user, now, history.half_life), due[member]);
    }
  }
  return contenders;
}

std::vector<double> fair_shares(std::span<const Shareholder> contenders, std::span<const double> demands) {
  const auto groups = by_group(contenders);
  std::vector<Claim> group_claims;
  std::vector<std::vector<Claim>> member_claims;
  for (const auto& [group, members] : groups) {
    Claim& together = group_claims.emplace_back(Claim{.weight = contenders[members.front()].group_weight});
    std::vector<Claim>& claims = member_claims.emplace_back();
    for (const std::size_t member : members) {
      claims.push_back({contenders[member].weight, demands.empty() ? 1 : demands[member]});
      together.demand += claims.back().demand;
    }
  }

  const std::vector<double> group_shares = fill(1, group_claims);
  std::vector<double> shares(contenders.size());
  for (std::size_t place = 0; const auto& [group, members] : groups) {
    const std::vector<double> given = fill(group_shares[place], member_claims[place]);
    for (std::size_t member = 0; member < members.size(); ++member) {
      shares[members[member]] = given[member];
    }
    ++place;
  }
  return shares;
}

ProcessorPlan plan_processors(std::span<const Shareholder> users, std::span<const double> used, std::size_t capacity) {
  // Measured against what all got together, since other programs may be using the machine too.
  const double total = std::reduce(used.begin(), used.end());
  std::vector<double> demands(users.size());
  std::ranges::transform(used, demands.begin(), [](double amount) { return amount > 0 ? 1 : 0; });
  const std::vector<double> if_all_were_hungry = fair_shares(users, demands);
  std::size_t hungry = 0;
  for (std::size_t user = 0; user < users.size(); ++user) {
    if (used[user] > 0 && used[user] / total >= hungry_part * if_all_were_hungry[user]) {
      ++hungry;
    } else if (used[user] > 0) {
      demands[user] = used[user] / total;
    }
  }

  // A user who takes little weighs what they would be due if they wanted more, so that their next launch is prompt.
  ProcessorPlan plan{.weights = fair_shares(users, demands), .processors = std::vector<std::size_t>(users.size())};
  std::vector<double> due = plan.weights;
  for (std::size_t user = 0; user < users.size(); ++user) {
    if (const double demand = demands[user]; demand < 1) {
      demands[user] = 1;
      plan.weights[user] = fair_shares(users, demands)[user];
      demands[user] = demand;
      due[user] = 0;
    }
  }
  if (hungry > 1 && total >= saturated_part * static_cast<double>(capacity)) {
    plan.processors = apportion(std::move(due), capacity);
  }
  return plan;
}

}  // namespace tandem::scheduler
