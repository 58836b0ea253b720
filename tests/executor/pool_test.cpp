#include "daemon/devices/cpu/pool.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <functional>
#include <future>
#include <latch>
#include <random>
#include <set>

#include "daemon/devices/cpu/tiling.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;
using Body = std::function<void(std::uint32_t piece)>;

class TestTask final : public Task {
 public:
  TestTask(std::uint32_t pieces, std::optional<double> time, Body body)
      : pieces_(pieces), time_(time), body_(std::move(body)) {}

  [[nodiscard]] std::uint32_t pieces() const override { return pieces_; }
  [[nodiscard]] std::optional<double> predicted_time() const override { return time_; }
  void run(std::uint32_t begin, std::uint32_t end) override {
    for (std::uint32_t piece = begin; piece < end; ++piece) {
      body_(piece);
    }
  }
  void finish(const Times& /*times*/) override { finished.set_value(); }

  std::promise<void> finished;

 private:
  std::uint32_t pieces_;
  std::optional<double> time_;
  Body body_;
};

std::future<void> submit(Pool& pool, std::uint32_t pieces, std::optional<double> time, Body body) {
  auto task = std::make_unique<TestTask>(pieces, time, std::move(body));
  auto finished = task->finished.get_future();
  pool.submit(std::move(task));
  return finished;
}

/// As many workers as wanted, whatever this machine has.
std::vector<Processor> processors(std::size_t count) {
  static const std::vector<Processor> real = usable_processors();
  std::vector<Processor> some;
  some.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    some.push_back(real[index % real.size()]);
  }
  return some;
}

TEST(Pool, RunsEveryPieceOnceWhileTasksAndGrantsComeAndGo) {
  std::mt19937 random(1);
  Pool pool(processors(5));
  for (int round = 0; round < 100; ++round) {
    std::vector<std::vector<std::atomic<int>>> counts(1 + random() % 20);
    std::vector<std::future<void>> finished;
    for (auto& count : counts) {
      count = std::vector<std::atomic<int>>(1 + random() % 3000);
      const auto time = random() % 2 == 0 ? std::nullopt : std::optional<double>(random() % 200'000);
      finished.push_back(submit(pool, count.size(), time, [&count](std::uint32_t piece) { ++count[piece]; }));
      if (random() % 8 == 0) {
        pool.set_processors(processors(1 + random() % 7));
      }
    }
    for (std::size_t task = 0; task < counts.size(); ++task) {
      finished[task].wait();
      ASSERT_EQ(std::count(counts[task].begin(), counts[task].end(), 1), counts[task].size());
    }
  }
}

TEST(Pool, EachWorkerStartsOnTheSameShareEveryTime) {
  constexpr std::uint32_t workers = 7;
  Pool pool(processors(workers));
  const auto owners = [&] {
    std::array<std::thread::id, workers> threads;
    std::latch all_running(workers);
    submit(pool, workers, std::nullopt, [&](std::uint32_t piece) {
      threads[piece] = std::this_thread::get_id();
      all_running.arrive_and_wait();
    }).wait();
    return threads;
  };
  const auto first = owners();
  EXPECT_EQ(owners(), first);
}

TEST(Pool, SharesFollowTheTopologyAndNotTheOrderOfTheWorkers) {
  std::vector<Processor> granted = usable_processors();
  if (granted.size() < 2) {
    GTEST_SKIP() << "this takes two processors";
  }
  // The first processor poses as both threads of one core, so the second comes between them among the workers.
  granted = {{.number = granted[0].number}, {.number = granted[0].number}, {granted[1].number, {0, 0, 0, 1}}};
  Pool pool(granted);
  std::latch all_running(3);
  submit(pool, 3, std::nullopt, [&](std::uint32_t piece) {
    all_running.arrive_and_wait();
    EXPECT_EQ(sched_getcpu(), granted[piece].number);
  }).wait();
}

TEST(Pool, OthersStealTheShareOfAWorkerThatIsHeldUp) {
  Pool pool(processors(2));
  std::latch others(99);
  std::atomic<int> done = 0;
  submit(pool, 100, std::nullopt, [&](std::uint32_t) { ++done == 1 ? others.wait() : others.count_down(); }).wait();
  EXPECT_EQ(done, 100);
}

TEST(Pool, APartKeepsToItsUnitsWhileAnyIsGranted) {
  std::vector<Processor> granted = processors(2);
  granted[1].unit = 1;
  Pool pool(granted);
  const auto expect_to_run_on = [&](std::uint32_t unit, const Processor& expected) {
    submit(pool.part(unit, 1), 1000, std::nullopt, [&](std::uint32_t) {
      EXPECT_EQ(sched_getcpu(), expected.number);
    }).wait();
  };
  expect_to_run_on(0, granted[0]);
  expect_to_run_on(1, granted[1]);
  pool.set_processors({granted[0]});
  expect_to_run_on(1, granted[0]);
}

TEST(Pool, ProcessorsThatAreLeftFreeGetNoWork) {
  const std::vector<Processor> granted = processors(2);
  Pool pool(granted);
  pool.leave_free(5);
  submit(pool, 1000, std::nullopt, [&](std::uint32_t) { EXPECT_EQ(sched_getcpu(), granted[0].number); }).wait();
  pool.leave_free(0);
  std::latch both_running(2);
  submit(pool, 2, std::nullopt, [&](std::uint32_t) { both_running.arrive_and_wait(); }).wait();
}

TEST(Pool, AWorkerThatMeetsSlowPiecesHoldsLittleOfItsShare) {
  Pool pool(processors(2));
  std::latch most_others(9'500);
  std::atomic<int> done = 0;
  submit(pool, 10'000, 4e6, [&](std::uint32_t) {
    if (const int count = ++done; count == 1) {
      most_others.wait();
    } else if (count <= 9'501) {
      most_others.count_down();
    }
  }).wait();
  EXPECT_EQ(done, 10'000);
}

TEST(Pool, AShortTaskGetsPastLongOnes) {
  Pool pool(processors(1));
  std::atomic<bool> overtaken = false;
  const auto linger = [&](std::uint32_t) {
    if (!overtaken) {
      std::this_thread::sleep_for(1ms);
    }
  };
  const auto first = submit(pool, 1'000'000, std::nullopt, linger);
  const auto second = submit(pool, 1'000'000, std::nullopt, linger);
  submit(pool, 1, std::nullopt, [](std::uint32_t) {}).wait();
  EXPECT_EQ(first.wait_for(0s), std::future_status::timeout);
  overtaken = true;
  first.wait();
  second.wait();
}

TEST(Pool, TheKeeperRunsBriefTasksItselfButPassesOnOneThatProvesLong) {
  Pool pool(processors(2));
  pool.become_keeper();
  const auto keeper = std::this_thread::get_id();
  std::atomic<int> kept_pieces = 0;
  const auto count_kept = [&](std::uint32_t) { kept_pieces += std::this_thread::get_id() == keeper ? 1 : 0; };

  const auto brief = submit(pool, 1, 100, count_kept);
  ASSERT_TRUE(pool.has_kept_task());
  pool.run_kept_task();
  EXPECT_EQ(brief.wait_for(0s), std::future_status::ready);

  const auto mispredicted = submit(pool, 20, 100, [&](std::uint32_t piece) {
    count_kept(piece);
    std::this_thread::sleep_for(1ms);
  });
  pool.run_kept_task();
  mispredicted.wait();
  submit(pool, 1, 1e9, count_kept).wait();
  EXPECT_EQ(kept_pieces, 2);
}

TEST(Tiling, AnyRunsOfPiecesCoverTheBoxOnceWithFewBoxesOfWholeTiles) {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    kernels::Box box;
    kernels::Extent tile{};
    std::uint64_t volume = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      box.begin[axis] = random() % 3;
      box.end[axis] = box.begin[axis] + 1 + random() % 12;
      tile[axis] = 1 + random() % 4;
      volume *= box.end[axis] - box.begin[axis];
    }
    std::set<kernels::Extent> covered;
    const auto cover = [&](const kernels::Box& part) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        ASSERT_TRUE(box.begin[axis] <= part.begin[axis] && part.begin[axis] < part.end[axis] &&
                    part.end[axis] <= box.end[axis]);
        ASSERT_EQ((part.begin[axis] - box.begin[axis]) % tile[axis], 0);
      }
      for (std::uint64_t z = part.begin[2]; z < part.end[2]; ++z) {
        for (std::uint64_t y = part.begin[1]; y < part.end[1]; ++y) {
          for (std::uint64_t x = part.begin[0]; x < part.end[0]; ++x) {
            ASSERT_TRUE(covered.insert({x, y, z}).second);
          }
        }
      }
    };
    const Tiling tiling(box, tile, 1 + random() % 3);
    for (std::uint32_t begin = 0, end = 0; begin < tiling.pieces(); begin = end) {
      end = begin + 1 + random() % (tiling.pieces() - begin);
      int boxes = 0;
      tiling.visit_boxes(begin, end, [&](const kernels::Box& part) {
        cover(part);
        ++boxes;
      });
      ASSERT_LE(boxes, 5);
    }
    ASSERT_EQ(covered.size(), volume);
  }
}

TEST(Tiling, AHugeBoxRunsInOneCall) {
  const kernels::Box box{.end = {(std::uint64_t{1} << 40) + 3, 5, 1}};
  const Tiling tiling(box, {16, 1, 1}, 8);
  std::vector<kernels::Extent> ends;
  tiling.visit_boxes(0, tiling.pieces(), [&](const kernels::Box& part) { ends.push_back(part.end); });
  EXPECT_EQ(ends, std::vector{box.end});
}

}  // namespace
}  // namespace tandem::daemon
