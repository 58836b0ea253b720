// Properties of the fair share's pure logic, on seeded random cases.
#include "scheduler/fair_share.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "scheduler/fair_share_gpu.hpp"

namespace tandem::scheduler {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

constexpr int rounds = 300;
constexpr double tiny = 1e-9;

class FairShare : public testing::Test {
 protected:
  double between(double least, double most) { return std::uniform_real_distribution(least, most)(random_); }
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::vector<Shareholder> random_users() {
    const std::array group_weights{between(1, 5), between(1, 5), between(1, 5)};
    std::vector<Shareholder> users(1 + below(8));
    for (std::size_t index = 0; index < users.size(); ++index) {
      const std::size_t group = below(group_weights.size());
      users[index] = {"u" + std::to_string(index), "g" + std::to_string(group), between(1, 5), group_weights[group]};
    }
    return users;
  }

 private:
  std::mt19937 random_{1};
};

double sum(const std::vector<double>& values) { return std::reduce(values.begin(), values.end()); }

TEST_F(FairShare, GoesToGroupsFirstHoweverManyMembersTheyHave) {
  const std::vector<Shareholder> users{{"a", "lab", 1, 3}, {"b", "class", 3, 1}, {"c", "class", 1, 1}};
  EXPECT_THAT(fair_shares(users), ElementsAre(0.75, 0.1875, 0.0625));
  EXPECT_THAT(fair_shares(users, std::array{1.0, 0.0, 1.0}), ElementsAre(0.75, 0, 0.25));
  EXPECT_THAT(fair_shares(std::span(users).last(1)), ElementsAre(1));
}

TEST_F(FairShare, WastesNothingAndGivesNobodyLessThanTheirDue) {
  for (int round = 0; round < rounds; ++round) {
    const std::vector<Shareholder> users = random_users();
    std::vector<double> demands(users.size());
    std::ranges::generate(demands, [&] { return below(3) == 0 ? 1 : between(0, 0.3); });
    const std::vector<double> shares = fair_shares(users, demands);
    const std::vector<double> due = fair_shares(users);
    EXPECT_NEAR(sum(shares), std::min(1.0, sum(demands)), tiny);
    for (std::size_t user = 0; user < users.size(); ++user) {
      EXPECT_LE(shares[user], demands[user]);
      EXPECT_GE(shares[user], std::min(demands[user], due[user]) - tiny);
    }
  }
}

TEST_F(FairShare, LoadsDoNotDependOnHowTheTimeIsCutAndHalveInAHalfLife) {
  Loads whole;
  Loads parts;
  whole.charge("a", 0.5, 0, 100, 100);
  for (int second = 0; second < 100; ++second) {
    parts.charge("a", 0.5, second, second + 1, 100);
  }
  EXPECT_NEAR(whole.of("a", 100, 100), 0.25, tiny);
  EXPECT_NEAR(parts.of("a", 200, 100), 0.125, tiny);
  EXPECT_NEAR(parts.of("a", -1e9, 100), 0.25, tiny) << "a clock that was set back must not raise a load";
}

TEST_F(FairShare, AHeavyPastGivesWayAndThenSettlesAtTheWeights) {
  for (int round = 0; round < 30; ++round) {
    const std::vector<Shareholder> users = random_users();
    const std::vector<double> due = fair_shares(users);
    UsageHistory history{.half_life = 10};
    history.charge(users[0], 1, -1000, 0);
    std::vector<double> shares = fair_shares(weigh_history(users, history, 0));
    EXPECT_TRUE(users.size() == 1 || shares[0] < due[0]);
    EXPECT_GE(shares[0], due[0] / 64);
    for (int second = 0; second < 200; ++second) {
      for (std::size_t user = 0; user < users.size(); ++user) {
        history.charge(users[user], shares[user], second, second + 1);
      }
      shares = fair_shares(weigh_history(users, history, second + 1));
    }
    EXPECT_THAT(shares, testing::Pointwise(DoubleNear(1e-3), due));
  }
}

TEST_F(FairShare, LightUsersDoNotDiluteTheirGroup) {
  std::vector<Shareholder> users{{"heavy", "lab"}, {"keen", "class"}};
  std::vector<double> used{30, 3};
  for (int student = 0; student < 9; ++student) {
    users.push_back({"s" + std::to_string(student), "class"});
    used.push_back(0.001);
  }
  const ProcessorPlan plan = plan_processors(users, used, 32);
  EXPECT_NEAR(plan.weights[1] / plan.weights[0], 1, 0.01);
  EXPECT_NEAR(plan.weights[2], 0.25, 0.01);
  EXPECT_THAT(std::span(plan.processors).first(3), ElementsAre(16, 16, 0));
}

TEST_F(FairShare, ProcessorsAreSetApartOnlyWhereThatIsFairAndWastesNothing) {
  const std::vector<Shareholder> users{{"a", "g", 3}, {"b", "g", 1}};
  EXPECT_THAT(plan_processors(users, std::array{48.0, 16.0}, 64).processors, ElementsAre(48, 16));
  EXPECT_THAT(plan_processors(users, std::array{1.5, 0.5}, 2).processors, Each(0));
  EXPECT_THAT(plan_processors(users, std::array{3.0, 1.0}, 64).processors, Each(0));
  EXPECT_THAT(plan_processors(users, std::array{0.0, 64.0}, 64).processors, Each(0));
  EXPECT_THAT(plan_processors(users, std::array{0.0, 0.0}, 64).weights, Each(1));
}

TEST_F(FairShare, SaturatingUsersReachTheirSharesFromAnyStart) {
  for (int round = 0; round < rounds; ++round) {
    const std::vector<Shareholder> users = random_users();
    const std::size_t capacity = 1 + below(128);
    std::vector<double> used(users.size());
    std::ranges::generate(used, [&] { return between(0, 1) * static_cast<double>(capacity); });
    for (int step = 0; step < 10; ++step) {
      const ProcessorPlan plan = plan_processors(users, used, capacity);
      const std::size_t set_apart = std::reduce(plan.processors.begin(), plan.processors.end());
      ASSERT_THAT(set_apart, testing::AnyOf(0, capacity));
      std::ranges::transform(plan.weights, used.begin(),
                             [&](double weight) { return weight / sum(plan.weights) * static_cast<double>(capacity); });
    }
    const std::vector<double> due = fair_shares(users);
    for (std::size_t user = 0; user < users.size(); ++user) {
      EXPECT_NEAR(used[user] / static_cast<double>(capacity), due[user], 1e-6);
    }
  }
}

TEST_F(FairShare, TurnsGiveTheSharesWhateverTheirLengths) {
  for (int round = 0; round < 30; ++round) {
    const std::vector<Shareholder> users = random_users();
    const std::vector<double> due = fair_shares(users);
    std::vector<double> overruns(users.size());
    std::ranges::generate(overruns, [&] { return between(1, 5); });
    Turns turns;
    std::vector<double> had(users.size());
    for (int turn = 0; turn < 5000; ++turn) {
      const std::size_t user = std::stoul(turns.next(users).value().substr(1));
      const double seconds = between(0, overruns[user]);
      turns.charge(users[user].user, seconds, due[user]);
      had[user] += seconds;
    }
    for (std::size_t user = 0; user < users.size(); ++user) {
      EXPECT_NEAR(had[user], due[user] * sum(had), 40);
    }
  }
}

TEST_F(FairShare, TimeAwayEarnsNoTurns) {
  const std::vector<Shareholder> users{{"a", "g"}, {"b", "g"}, {"late", "g"}};
  Turns turns;
  EXPECT_EQ(turns.next({}), std::nullopt);
  for (int turn = 0; turn < 1000; ++turn) {
    turns.charge(turns.next(std::span(users).first(2)).value(), 1, 0.5);
  }
  int late_turns = 0;
  for (int turn = 0; turn < 9; ++turn) {
    const std::string user = turns.next(users).value();
    turns.charge(user, 1, 1.0 / 3);
    late_turns += user == "late" ? 1 : 0;
  }
  EXPECT_THAT(late_turns, testing::AnyOf(3, 4));
}

TEST_F(FairShare, TheLastClaimIsEvictedFirstAndOnlyAsFarAsNeeded) {
  std::vector<MemoryClaim> claims{{.user = "a", .needed = 50}, {.user = "b", .held = 40}, {.user = "c", .held = 40}};
  EXPECT_THAT(memory_limits(claims, 100), ElementsAre(20, 40, 10));
  claims[2].held = 10;
  EXPECT_THAT(memory_limits(claims, 100), ElementsAre(50, 40, 10));
  EXPECT_THAT(memory_limits(std::span(claims).last(1), 100), ElementsAre(100));
}

TEST_F(FairShare, MemoryStaysWithinCapacityAndQuotasAndTheFirstClaimIsMet) {
  constexpr std::uint64_t capacity = 1000;
  for (int round = 0; round < rounds; ++round) {
    const std::array<std::uint64_t, 3> quotas{UINT64_MAX, below(capacity), below(capacity)};
    std::vector<MemoryClaim> claims(1 + below(6));
    for (MemoryClaim& claim : claims) {
      const std::size_t user = below(quotas.size());
      claim = {std::to_string(user), quotas[user], below(capacity), below(2) * below(2 * capacity)};
    }
    const std::uint64_t first_due = std::min({std::max(claims[0].held, claims[0].needed), claims[0].quota, capacity});
    for (int step = 0; step < 2; ++step) {
      const std::vector<std::uint64_t> limits = memory_limits(claims, capacity);
      std::map<std::string, std::uint64_t> by_user;
      std::uint64_t total = 0;
      for (std::size_t job = 0; job < claims.size(); ++job) {
        MemoryClaim& claim = claims[job];
        claim.held = std::min(std::max(claim.held, step == 1 && job == 0 ? claim.needed : 0), limits[job]);
        total += claim.held;
        EXPECT_LE(by_user[claim.user] += claim.held, claim.quota);
      }
      EXPECT_LE(total, capacity);
    }
    EXPECT_EQ(claims[0].held, first_due);
  }
}

}  // namespace
}  // namespace tandem::scheduler
