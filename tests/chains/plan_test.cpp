#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <random>
#include <set>

#include "scheduler/chain_plan.hpp"

namespace tandem::scheduler {
namespace {

constexpr std::int64_t array_bytes = 2048;
constexpr TileBudget roomy{.workers = 2, .cache_bytes = 1 << 20, .tile_bytes = 16};

Range array(std::int64_t number) {
  const auto start = static_cast<std::uint64_t>((number + 1) * 4 * array_bytes);
  return {start, start + array_bytes};
}

/// Slab 0 touches the bytes of an array from `begin` up to `end`.
Sweep sweep(std::int64_t number, std::int64_t step, std::int64_t begin, std::int64_t end, Write write = Write::never) {
  const auto start = static_cast<std::int64_t>(array(number).begin);
  return {0, write == Write::never, write, start + begin, start + end, step, array(number)};
}

Stage stencil(std::int64_t out, std::int64_t in, std::int64_t radius, std::int64_t step = 4) {
  return {.slabs = static_cast<std::uint64_t>(array_bytes / step),
          .repeatable = true,
          .sweeps = {sweep(in, step, -radius * step, (radius + 1) * step), sweep(out, step, 0, step, Write::must)}};
}

TEST(ChainPlan, ElementWiseStagesShareATileAndTwoPlacesOfScratch) {
  const std::vector stages{stencil(1, 0, 0), stencil(2, 1, 0, 16), stencil(3, 2, 0), stencil(4, 3, 0)};
  const std::vector<Segment> plan = plan_chain(stages, std::vector{array(1), array(2), array(3)}, roomy);
  ASSERT_EQ(plan.size(), 1U);
  EXPECT_EQ(plan[0].stages[0].height, 4 * plan[0].stages[1].height);
  for (const Segment::Tiles& tiles : plan[0].stages) {
    EXPECT_EQ(tiles.skew + tiles.overlap + tiles.lookback, 0U);
  }
  ASSERT_EQ(plan[0].scratch.size(), 3U);
  EXPECT_EQ(plan[0].scratch[0].offset, plan[0].scratch[2].offset);
  EXPECT_FALSE(plan[0].stages.back().outputs_reused);
}

TEST(ChainPlan, TimeStepsFormAWavefront) {
  const std::vector<Segment> plan =
      plan_chain(std::vector{stencil(1, 0, 1), stencil(0, 1, 1), stencil(1, 0, 1)}, {}, roomy);
  ASSERT_EQ(plan.size(), 1U);
  EXPECT_EQ(plan[0].stages[2].skew, 2U);
  EXPECT_EQ(plan[0].stages[2].lookback, 1U);
}

TEST(ChainPlan, OnlyHarmlessStagesAreRepeatedForAHalo) {
  std::vector stages{stencil(1, 0, 0), stencil(2, 1, 1)};
  EXPECT_EQ(plan_chain(stages, std::vector{array(1)}, roomy).at(0).stages[0].overlap, 2U);
  stages[0].repeatable = false;
  const Segment segment = plan_chain(stages, std::vector{array(1)}, roomy).at(0);
  EXPECT_EQ(segment.stages.at(0).overlap, 0U);
  EXPECT_EQ(segment.stages.at(1).lookback, 1U);
  EXPECT_TRUE(segment.scratch.empty());
}

TEST(ChainPlan, AStageThatNeedsEverythingStartsASegment) {
  std::vector stages{stencil(1, 0, 0), stencil(2, 1, 0), stencil(3, 2, 0), stencil(4, 3, 0)};
  stages[2].sweeps[0] = sweep(2, 0, 0, array_bytes);
  const std::vector<Segment> plan = plan_chain(stages, std::vector{array(2)}, roomy);
  ASSERT_EQ(plan.size(), 2U);
  EXPECT_EQ(plan[1].first_stage, 2U);
  EXPECT_TRUE(plan[0].scratch.empty());
}

TEST(ChainPlan, DepthIsCutToWhatTheCacheHolds) {
  std::vector<Stage> stages;
  stages.reserve(8);
  for (int step = 0; step < 8; ++step) {
    stages.push_back(stencil(1 - (step % 2), step % 2, 1));
  }
  EXPECT_EQ(plan_chain(stages, {}, roomy).size(), 1U);
  EXPECT_EQ(plan_chain(stages, {}, {.workers = 2, .cache_bytes = 64, .tile_bytes = 16}).size(), 2U);
}

/// Each slab hashes all that it reads into all that it writes, or into every other byte if it only may write.
class Machine {
 public:
  explicit Machine(std::span<const Stage> stages) : stages_(stages) {}

  void run(std::size_t stage, Range slabs, const Segment* segment = nullptr, std::uint64_t tile = 0) {
    for (std::uint64_t slab = slabs.begin; slab < slabs.end; ++slab) {
      std::uint64_t hash = (stage << 20) + slab;
      for (const bool writing : {false, true}) {
        for (const Sweep& each : stages_[stage].sweeps) {
          const Range bytes = each.reads != writing ? each.of(slab, slab + 1) : Range{};
          for (std::uint64_t address = bytes.begin; address < bytes.end; address += each.write == Write::may ? 2 : 1) {
            std::uint64_t& byte = at(address, segment, tile);
            hash = (hash ^ (writing ? address : byte)) * 0x9e3779b97f4a7c15;
            byte = writing ? hash : byte;
          }
        }
      }
    }
  }

  /// In a random one of the orders that the segment allows.
  void run(const Segment& segment, std::mt19937& random) {
    std::vector<std::size_t> starts;
    for (std::size_t stage = 0; stage < segment.stages.size(); ++stage) {
      if (stage == 0 || segment.stages[stage].lookback > 0) {
        starts.push_back(stage);
      }
    }
    starts.push_back(segment.stages.size());
    std::set<std::pair<std::size_t, std::uint64_t>> done;
    const std::function<void(std::size_t, std::uint64_t)> demand = [&](std::size_t cluster, std::uint64_t tile) {
      if (!done.emplace(cluster, tile).second) {
        return;
      }
      for (std::uint64_t back = 0; cluster > 0 && back <= std::min(segment.stages[starts[cluster]].lookback, tile);
           ++back) {
        demand(cluster - 1, tile - back);
      }
      scratch_.assign(segment.scratch_bytes, random());
      for (std::size_t stage = starts[cluster]; stage < starts[cluster + 1]; ++stage) {
        const std::size_t index = segment.first_stage + stage;
        run(index, segment.stages[stage].slabs_of(tile, stages_[index].slabs), &segment, tile);
      }
    };
    while (done.size() < segment.tiles * (starts.size() - 1)) {
      demand(random() % (starts.size() - 1), random() % segment.tiles);
    }
  }

  [[nodiscard]] std::vector<std::uint64_t> content(Range range) const {
    return {&memory_[range.begin], &memory_[range.end]};
  }

 private:
  std::uint64_t& at(std::uint64_t address, const Segment* segment, std::uint64_t tile) {
    for (std::size_t index = 0; segment != nullptr && index < segment->scratch.size(); ++index) {
      if (segment->scratch[index].allocation.contains({address, address + 1})) {
        return scratch_.at(address + segment->scratch[index].displacement(tile));
      }
    }
    return memory_.at(address);
  }

  std::span<const Stage> stages_;
  std::vector<std::uint64_t> memory_ = std::vector<std::uint64_t>(array(8).end, 1);
  std::vector<std::uint64_t> scratch_;
};

Stage random_stage(std::mt19937& random, std::int64_t out, std::int64_t arrays) {
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
  const std::int64_t step = std::int64_t{1} << below(3) << below(2);
  Stage stage{.slabs = static_cast<std::uint64_t>((array_bytes / step) - (below(6) == 0 ? below(9) : 0)),
              .least_height = std::uint64_t{1} << below(3),
              .repeatable = below(8) != 0,
              .sweeps = {sweep(out, step, 0, step, below(8) == 0 ? Write::may : Write::must)}};
  for (std::int64_t inputs = 1 + below(2); inputs > 0; --inputs) {
    const std::int64_t in = below(2) == 0 ? (out + arrays - 1) % arrays : below(arrays);
    const std::int64_t shift = below(4) == 0 ? below(21) - 10 : 0;
    if (in == out) {
      stage.sweeps.push_back(sweep(in, step, 0, step));
    } else if (below(30) == 0) {
      stage.sweeps.push_back(sweep(in, -step, array_bytes - step, array_bytes));
    } else {
      stage.sweeps.push_back(sweep(in, below(30) == 0 ? below(3) : step, shift - below(6), shift + step + below(6)));
    }
  }
  if (below(8) == 0 && stage.sweeps.back().hull != array((out + 1) % arrays) &&
      stage.sweeps[1].hull != array((out + 1) % arrays)) {
    stage.sweeps.push_back(sweep((out + 1) % arrays, step, 0, step, Write::must));
  }
  for (Sweep& each : stage.sweeps) {
    each.hull = each.of(0, stage.slabs);
  }
  return stage;
}

TEST(ChainPlan, RandomChainsGiveTheResultOfRunningOneByOne) {
  std::map<std::string, int> seen;
  for (unsigned seed = 0; seed < 250; ++seed) {
    std::mt19937 random(seed);
    const auto arrays = static_cast<std::int64_t>(2 + (random() % 6));
    std::vector<Stage> stages(2 + (random() % 6));
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      stages[stage] = random_stage(random, static_cast<std::int64_t>(stage + 1) % arrays, arrays);
    }
    std::vector<Range> temporaries;
    std::vector<Range> kept;
    for (std::int64_t number = 0; number < arrays; ++number) {
      (random() % 3 == 0 || number == std::ssize(stages) % arrays ? kept : temporaries).push_back(array(number));
    }

    Machine expected(stages);
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      expected.run(stage, {0, stages[stage].slabs});
    }
    Machine tiled(stages);
    for (const Segment& segment : plan_chain(stages, temporaries, {1, 1 << 20, 1 + (random() % 64)})) {
      if (segment.stages.size() == 1) {
        tiled.run(segment.first_stage, {0, stages[segment.first_stage].slabs});
        continue;
      }
      tiled.run(segment, random);
      const bool waits = std::ranges::any_of(segment.stages, &Segment::Tiles::lookback);
      seen["wavefront"] += waits ? 1 : 0;
      seen["repeats"] += std::ranges::any_of(segment.stages, &Segment::Tiles::overlap) ? 1 : 0;
      seen["scratch in a wavefront"] += waits && !segment.scratch.empty() ? 1 : 0;
    }
    for (const Range range : kept) {
      ASSERT_TRUE(tiled.content(range) == expected.content(range)) << "seed " << seed;
    }
  }
  EXPECT_THAT(seen, testing::Each(testing::Pair(testing::_, testing::Ge(10))));
}

}  // namespace
}  // namespace tandem::scheduler
