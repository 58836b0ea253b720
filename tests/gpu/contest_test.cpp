#include "daemon/devices/gpu/contest.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

namespace tandem::daemon::gpu {
namespace {

TEST(Contest, HoldsNoTrialWithoutARival) {
  Contest contest;
  EXPECT_FALSE(contest.next().is_trial);
}

TEST(Contest, SettlesOnTheFastestDespiteLateEntriesLateResultsAndSlowFirstRuns) {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    std::vector<double> times(2 + random() % 8);
    std::ranges::generate(times, [&] { return 1e4 + random() % 100'000; });
    std::vector<int> trials(times.size());
    std::deque<std::pair<std::size_t, double>> running;
    const std::size_t depth = random() % 20;
    Contest contest;
    for (std::size_t launch = 0, joined = 1; launch < 1000; ++launch) {
      joined += joined < times.size() && random() % 10 == 0 && contest.join() == joined ? 1 : 0;
      if (const auto [code, is_trial] = contest.next(); is_trial) {
        running.emplace_back(code, times.at(code) + (trials[code]++ == 0 ? 1e6 : 0));
      }
      if (!running.empty() && (running.size() > depth || random() % 4 == 0)) {
        contest.record(running.front().first, running.front().second);
        running.pop_front();
      }
    }
    const Contest::Turn last = contest.next();
    EXPECT_FALSE(last.is_trial);
    EXPECT_EQ(times[last.code], std::ranges::min(times));
    EXPECT_LE(std::ranges::max(trials), 8);
  }
}

TEST(Contest, TriesALongLoserOnlyOnce) {
  Contest contest;
  contest.join();
  int losing_turns = 0;
  for (int launch = 0; launch < 20; ++launch) {
    const auto [code, is_trial] = contest.next();
    losing_turns += code == 1 ? 1 : 0;
    if (is_trial) {
      contest.record(code, code == 0 ? 1e9 : 2e9);
    }
  }
  EXPECT_EQ(losing_turns, 1);
}

}  // namespace
}  // namespace tandem::daemon::gpu
