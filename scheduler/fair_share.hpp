// Who is due how much of a resource: first by group, then by user, and never by the number of jobs.
//
// Times are in seconds from any fixed origin. Amounts are fractions of the whole resource.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tandem::scheduler {

/// Weights are positive. Users of one group have the same `group_weight`.
struct Shareholder {
  std::string user;
  std::string group;
  double weight = 1;
  double group_weight = 1;
};

/// Each account's load: its part of the resource, averaged over the past with weights that halve every half-life.
class Loads {
 public:
  /// The account used `fraction` of the resource throughout the time from `from` to `to`. A negative one is a refund.
  void charge(const std::string& account, double fraction, double from, double to, double half_life);
  void restore(const std::string& account, double load, double time) { records_[account] = {load, time}; }
  [[nodiscard]] double of(const std::string& account, double now, double half_life) const;

 private:
  struct Record {
    double load = 0;
    double time = 0;
  };

  std::map<std::string, Record> records_;
};

struct UsageHistory {
  void charge(const Shareholder& who, double fraction, double from, double to);

  double half_life = 1;
  Loads users = {};
  Loads groups = {};
};

/// Lowers each weight by the factor 2^(load / due share), but at most eightfold. Those who have all had their due keep
/// their proportions, and whoever has had more gives way until that has evened out or been forgotten.
std::vector<Shareholder> weigh_history(std::vector<Shareholder> contenders, const UsageHistory& history, double now);

/// Weighted max-min shares. Nobody gets more than their demand, which is by default everything. What one leaves goes to
/// the others of that group first.
std::vector<double> fair_shares(std::span<const Shareholder> contenders, std::span<const double> demands = {});

struct ProcessorPlan {
  /// For a scheduler that knows users but no groups, and shares each processor by weight among those who want it.
  std::vector<double> weights;
  /// How many processors each user should keep to, no two users to the same ones; 0 for all of them.
  std::vector<std::size_t> processors;
};

/// `used` is how many processors each user has just kept busy, of `capacity`.
///
/// Time slices stall a launch whose threads are not all running. So users who saturate the machine together get
/// processors of their own, provided that whole processors come close to their shares.
ProcessorPlan plan_processors(std::span<const Shareholder> users, std::span<const double> used, std::size_t capacity);

}  // namespace tandem::scheduler
