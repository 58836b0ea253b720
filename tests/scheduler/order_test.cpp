// The interval map, and who waits for whom: dependencies, poison and releases.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "scheduler/allocations.hpp"
#include "scheduler/dependencies.hpp"
#include "scheduler/interval_map.hpp"
#include "scheduler/poison.hpp"

namespace tandem::scheduler {
namespace {

using Numbers = std::vector<std::uint64_t>;

Use reading(std::uint64_t begin, std::uint64_t end) { return {{begin, end}, true, Write::never}; }
Use updating(std::uint64_t begin, std::uint64_t end) { return {{begin, end}, true, Write::may}; }
Use overwriting(std::uint64_t begin, std::uint64_t end) { return {{begin, end}, false, Write::must}; }

Range random_range(std::mt19937& random, std::uint64_t size) {
  const std::uint64_t begin = random() % size;
  return {begin, begin + 1 + random() % (size - begin)};
}

TEST(IntervalMap, MatchesAnArrayAndStoresOneEntryForEachRun) {
  constexpr std::uint64_t size = 40;
  std::mt19937 random(1);
  IntervalMap<int> map;
  std::vector<int> model(size);
  for (int step = 0; step < 5000; ++step) {
    const Range range = random_range(random, size);
    const auto change = [adds = random() % 2 == 0, amount = static_cast<int>(random() % 3)](int& value) {
      value = adds ? (value + amount) % 3 : amount;
    };
    map.update(range, change);
    std::for_each(model.begin() + range.begin, model.begin() + range.end, change);

    std::size_t runs = 0;
    for (std::uint64_t position = 0; position < size; ++position) {
      ASSERT_EQ(map.at(position), model[position]);
      runs += model[position] != 0 && (position == 0 || model[position - 1] != model[position]) ? 1 : 0;
    }
    ASSERT_EQ(map.runs(), runs);

    const Range window = random_range(random, size);
    std::vector<int> seen(size);
    map.visit(window, [&](Range run, int value) { std::fill_n(seen.begin() + run.begin, run.size(), value); });
    for (std::uint64_t position = 0; position < size; ++position) {
      ASSERT_EQ(seen[position], window.contains({position, position + 1}) ? model[position] : 0);
    }
  }
}

class Graph : public testing::Test {
 protected:
  NodeId add(const std::vector<Use>& declared, const std::vector<NodeId>& after = {},
             const std::vector<NodeId>& behind = {}) {
    const NodeId node{++count_};
    dependencies_.add(node, after, behind, declared);
    dependencies_.let_go(node);
    return node;
  }

  Numbers ready() {
    Numbers nodes;
    while (const auto next = dependencies_.next_ready()) {
      nodes.push_back(number(next->node));
    }
    return nodes;
  }

  Dependencies dependencies_;
  std::uint64_t count_ = 0;
};

TEST_F(Graph, ReadersAndDisjointWritersRunAtOnce) {
  add({reading(0, 10)});
  add({reading(5, 15)});
  add({updating(15, 20)});
  add({overwriting(20, 30)});
  EXPECT_EQ(ready(), (Numbers{1, 2, 3, 4}));
}

TEST_F(Graph, AWriterWaitsForEveryEarlierReader) {
  const NodeId first = add({reading(0, 10)});
  const NodeId second = add({reading(9, 20)});
  add({overwriting(9, 10)});
  EXPECT_EQ(ready(), (Numbers{1, 2}));
  dependencies_.end(second, no_node);
  EXPECT_EQ(ready(), Numbers{});
  dependencies_.end(first, no_node);
  EXPECT_EQ(ready(), Numbers{3});
}

TEST_F(Graph, AFailureSpreadsThroughAfterButNotThroughBehind) {
  const NodeId failing = add({});
  add({}, {failing}, {failing});
  add({}, {}, {failing});
  ready();
  dependencies_.end(failing, failing);
  add({}, {failing});
  EXPECT_EQ(dependencies_.next_ready()->failed_cause, failing);
  EXPECT_EQ(dependencies_.next_ready()->failed_cause, no_node);
  EXPECT_EQ(dependencies_.next_ready()->failed_cause, failing);
}

TEST_F(Graph, AHoldKeepsANodeBack) {
  dependencies_.add(NodeId{1}, {}, {}, {});
  dependencies_.hold(NodeId{1});
  dependencies_.let_go(NodeId{1});
  EXPECT_EQ(ready(), Numbers{});
  dependencies_.let_go(NodeId{1});
  EXPECT_EQ(ready(), Numbers{1});
}

TEST_F(Graph, WhatIsRememberedDoesNotGrowWithTheNodesThatHaveEnded) {
  add({reading(0, 8)});
  ready();
  for (std::uint64_t step = 1; step < 200'000; ++step) {
    const NodeId node = add({reading(0, 8), overwriting(16 * step, 16 * step + 8)});
    ASSERT_TRUE(dependencies_.next_ready());
    dependencies_.end(node, step % 2 == 0 ? node : no_node);
  }
  EXPECT_LT(dependencies_.size(), Dependencies::remembered_failures + 1000);
}

TEST_F(Graph, ANodeIsReadyExactlyWhenNoUnfinishedEarlierNodeConflicts) {
  std::mt19937 random(2);
  std::map<std::uint64_t, std::vector<Use>> unfinished;
  std::set<std::uint64_t> running;
  const auto conflict = [](const std::vector<Use>& some, const std::vector<Use>& others) {
    return std::ranges::any_of(some, [&](const Use& one) {
      return std::ranges::any_of(others, [&](const Use& other) {
        return (one.writes() || other.writes()) && one.range.begin < other.range.end &&
               other.range.begin < one.range.end;
      });
    });
  };
  for (int step = 0; step < 10'000; ++step) {
    if (running.empty() || random() % 16 >= unfinished.size()) {
      std::vector<Use> declared(random() % 3);
      for (Use& use : declared) {
        const std::uint64_t begin = random() % 1000;
        use = {{begin, begin + 1 + random() % (random() % 8 == 0 ? 400 : 4)}, true, static_cast<Write>(random() % 3)};
      }
      unfinished[number(add(declared))] = declared;
    } else {
      const std::uint64_t node = running.extract(std::next(running.begin(), random() % running.size())).value();
      unfinished.erase(node);
      dependencies_.end(NodeId{node}, no_node);
    }
    std::ranges::copy(ready(), std::inserter(running, running.end()));
    for (auto node = unfinished.begin(); node != unfinished.end(); ++node) {
      const bool blocked = std::any_of(unfinished.begin(), node,
                                       [&](const auto& earlier) { return conflict(earlier.second, node->second); });
      ASSERT_EQ(running.contains(node->first), !blocked) << "node " << node->first;
    }
  }
}

TEST(Poison, CoversWhatAFailureMayHaveWrittenUntilThatIsOverwrittenForCertain) {
  Poison poison;
  const auto cause = [&](std::uint64_t begin, std::uint64_t end) {
    return number(poison.cause_read_by(std::vector{reading(begin, end)}));
  };
  poison.node_ended(std::vector{reading(0, 10), updating(10, 20)}, NodeId{7});
  EXPECT_EQ(cause(0, 10), 0);
  EXPECT_EQ(cause(19, 30), 7);
  EXPECT_EQ(poison.cause_read_by(std::vector{overwriting(10, 20)}), no_node);

  poison.node_ended(std::vector{Use{{10, 20}, false, Write::may}, overwriting(10, 15)}, no_node);
  EXPECT_EQ(cause(10, 15), 0);
  EXPECT_EQ(cause(15, 16), 7);
}

TEST(Poison, StaysBoundedWithoutLosingAnyPoisonedByte) {
  Poison poison;
  constexpr std::uint64_t failures = 3 * Poison::exact_runs;
  for (std::uint64_t node = 1; node <= failures; ++node) {
    poison.node_ended(std::vector{updating(2 * node, 2 * node + 1)}, NodeId{node});
  }
  EXPECT_LE(poison.runs(), Poison::exact_runs + 2 * failures / Poison::page_bytes);
  for (std::uint64_t node = 1; node <= failures; node += 97) {
    ASSERT_NE(poison.cause_read_by(std::vector{reading(2 * node, 2 * node + 1)}), no_node);
  }
}

class Releases : public testing::Test {
 protected:
  Allocation& add(std::uint64_t address, AllocationKind kind) {
    allocations_.add({.range = {address, address + 100}, .kind = kind, .first_node = NodeId{2}});
    return *allocations_.touching({address, address});
  }

  Allocations allocations_;
};

TEST_F(Releases, OnlyNodesBetweenItsAllocationAndItsReleaseSeeAnAllocation) {
  Allocation& buffer = add(1000, AllocationKind::buffer);
  allocations_.request_release(buffer, NodeId{4});
  EXPECT_EQ(allocations_.find(1000, NodeId{1}), nullptr);
  EXPECT_EQ(allocations_.find(1100, NodeId{3}), &buffer);
  EXPECT_EQ(allocations_.find(1101, NodeId{3}), nullptr);
  EXPECT_EQ(allocations_.find(1000, NodeId{5}), nullptr);
}

TEST_F(Releases, AReleaseWaitsForAKernelUntilItIsKnownNotToMatter) {
  Allocation& used = add(1000, AllocationKind::buffer);
  Allocation& unused = add(2000, AllocationKind::buffer);
  Allocation& usm = add(3000, AllocationKind::device_usm);
  allocations_.reach(NodeId{2}, Reach::everything);
  allocations_.request_release(used, NodeId{3});
  allocations_.request_release(unused, NodeId{4});
  allocations_.request_release(usm, NodeId{5});
  allocations_.reach(NodeId{6}, Reach::everything);
  EXPECT_EQ(allocations_.next_releasable(), std::nullopt);

  Allocations::use(used);
  allocations_.reach(NodeId{2}, Reach::all_usm);
  allocations_.stop_reaching(NodeId{2}, Reach::everything);
  EXPECT_EQ(allocations_.next_releasable(), NodeId{4});
  EXPECT_EQ(allocations_.next_releasable(), std::nullopt);

  allocations_.stop_using(used);
  allocations_.stop_reaching(NodeId{2}, Reach::all_usm);
  EXPECT_EQ(allocations_.next_releasable(), NodeId{3});
  EXPECT_EQ(allocations_.next_releasable(), NodeId{5});
  EXPECT_EQ(allocations_.next_releasable(), std::nullopt);
}

}  // namespace
}  // namespace tandem::scheduler
