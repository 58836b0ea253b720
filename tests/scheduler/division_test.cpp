// Tiles and seams, run on arrays of bytes.
#include "scheduler/balancing/division.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "scheduler/simulator/scenarios.hpp"

namespace tandem::scheduler {
namespace {

constexpr std::uint64_t array_bytes = 240;
constexpr std::array<Range, 3> arrays{{{1000, 1240}, {2000, 2240}, {3000, 3240}}};
using Memory = std::vector<std::uint8_t>;

Sweep backwards(Sweep sweep) {
  const auto mirror = static_cast<std::int64_t>(sweep.hull.begin + sweep.hull.end);
  return {0, sweep.reads, sweep.write, mirror - sweep.end, mirror - sweep.begin, -sweep.step, sweep.hull};
}

/// Each slab writes a hash of all that it reads. A write that is not certain skips every other byte.
void run(const TaskStage& stage, Range slabs, Memory& memory) {
  for (std::uint64_t slab = slabs.begin; slab < slabs.end; ++slab) {
    std::uint32_t hash = slab;
    for (const Sweep& sweep : stage.sweeps) {
      const Range range = sweep.of(slab, slab + 1);
      for (std::uint64_t byte = range.begin; byte < range.end; ++byte) {
        hash = hash * 31 + (sweep.reads ? memory[byte] : 1);
        if (sweep.write == Write::must || (sweep.write == Write::may && byte % 2 == 0)) {
          memory[byte] = hash % 251;
        }
      }
    }
  }
}

class Dividing : public testing::Test {
 protected:
  Dividing() {
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      allocations_[index].range = arrays[index];
      pointers_[index] = &allocations_[index];
    }
  }

  std::vector<Tile> divide_among(const std::vector<TaskStage>& stages, const std::vector<Share>& shares) {
    return divide({.allocations = pointers_, .temporaries = temporaries_}, stages, {.shares = shares});
  }

  static TaskStage stencil(std::size_t to, std::size_t from, std::uint64_t halo) {
    return {.slabs = array_bytes,
            .sweeps = {reading(arrays[from], array_bytes, halo), writing(arrays[to], array_bytes)}};
  }

  static TaskStage random_stage(std::mt19937& random) {
    const std::size_t to = random() % 3;
    const std::size_t from = random() % 3;
    const std::uint64_t slabs = std::array{240, 240, 120, 80, 48, 1}[random() % 6];
    Sweep read = random() % 10 == 0 && from != to ? reading_all(arrays[from])
                                                  : reading(arrays[from], slabs, from == to ? 0 : random() % 3);
    Sweep written = writing(arrays[to], slabs);
    written.write = random() % 4 == 0 ? Write::may : Write::must;
    if (random() % 4 == 0 && from != to) {
      const auto shift = static_cast<std::int64_t>(random() % 9) - 4;
      read.begin += shift;
      read.end += shift;
    }
    const bool both_backwards = random() % 8 == 0;
    return {.slabs = slabs,
            .sweeps = {both_backwards || (from != to && read.step != 0 && random() % 12 == 0) ? backwards(read) : read,
                       both_backwards ? backwards(written) : written}};
  }

  const std::vector<Share> halves_{{DeviceId{0}, 0.5}, {DeviceId{1}, 0.5}};
  std::vector<Range> temporaries_;
  std::array<Allocation, 3> allocations_;
  std::array<Allocation*, 3> pointers_{};
};

bool conflict(const Tile& first, const Tile& second) {
  return std::ranges::any_of(first.footprint, [&](const Use& one) {
    return std::ranges::any_of(second.footprint, [&](const Use& other) {
      return (one.writes() || other.writes()) && one.range.overlaps(other.range);
    });
  });
}

/// In a memory of its own, which gets only what the footprint needs and returns only what it writes.
void run_apart(const Tile& tile, const std::vector<TaskStage>& stages, Memory& memory) {
  Memory own(memory.size(), 255);
  for (const Use& use : tile.footprint) {
    std::copy_n(&memory[use.range.begin], use.needs_content() ? use.range.size() : 0, &own[use.range.begin]);
  }
  for (std::size_t index = 0; index < tile.slabs.size(); ++index) {
    run(stages[tile.first_stage + index], tile.slabs[index], own);
  }
  for (const Use& use : tile.footprint) {
    std::copy_n(&own[use.range.begin], use.writes() ? use.range.size() : 0, &memory[use.range.begin]);
  }
}

TEST_F(Dividing, RandomChainsGiveTheResultOfRunningTheirStagesOneByOne) {
  std::size_t tiles_of_several_stages = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    std::vector<TaskStage> stages(1 + random() % 8);
    std::ranges::generate(stages, [&] { return random_stage(random); });
    Memory memory(arrays.back().end);
    std::ranges::generate(memory, [&] { return random() % 251; });
    Memory expected = memory;
    for (const TaskStage& stage : stages) {
      run(stage, {0, stage.slabs}, expected);
    }

    const double first = 0.01 * static_cast<double>(1 + random() % 99);
    std::vector<Tile> tiles =
        divide_among(stages, {{DeviceId{0}, first, 1 + random() % 2}, {DeviceId{1}, 1 - first, 1 + random() % 3}});
    while (!tiles.empty()) {
      const auto tile = tiles.begin() + static_cast<std::ptrdiff_t>(random() % tiles.size());
      if (std::none_of(tiles.begin(), tile, [&](const Tile& earlier) { return conflict(earlier, *tile); })) {
        tiles_of_several_stages += tile->slabs.size() > 2 ? 1 : 0;
        run_apart(*tile, stages, memory);
        tiles.erase(tile);
      }
    }
    ASSERT_TRUE(memory == expected) << "seed " << seed;
  }
  EXPECT_GT(tiles_of_several_stages, 1000);
}

TEST_F(Dividing, TimeStepsMakeTwoIndependentTilesAndOneSeam) {
  const auto tiles = divide_among({stencil(1, 0, 1), stencil(0, 1, 1), stencil(1, 0, 1)}, halves_);
  ASSERT_EQ(tiles.size(), 3);
  EXPECT_EQ(tiles[0].slabs, (std::vector<Range>{{0, 120}, {0, 119}, {0, 118}}));
  EXPECT_EQ(tiles[1].slabs, (std::vector<Range>{{120, 240}, {121, 240}, {122, 240}}));
  EXPECT_EQ(tiles[2].slabs, (std::vector<Range>{{120, 120}, {119, 121}, {118, 122}}));
  EXPECT_FALSE(conflict(tiles[0], tiles[1]));
}

TEST_F(Dividing, ATemporaryMayVanishOnlyIfNoOtherTileReadsIt) {
  temporaries_ = {arrays[1]};
  EXPECT_EQ(divide_among({stencil(1, 0, 1), stencil(2, 1, 0)}, halves_)[0].temporaries, temporaries_);
  EXPECT_TRUE(divide_among({stencil(1, 0, 0), stencil(2, 1, 1)}, halves_)[0].temporaries.empty());
}

TEST_F(Dividing, AStageWhoseSlabsMayMeetRunsWhole) {
  TaskStage atomic = stencil(1, 0, 0);
  atomic.communicates = true;
  TaskStage scatter = stencil(1, 0, 0);
  scatter.sweeps[1] = reading_all(arrays[1]);
  scatter.sweeps[1].write = Write::may;
  for (const TaskStage& stage : {atomic, scatter, stencil(0, 0, 1)}) {
    EXPECT_NE(obstacle(stage), "");
    EXPECT_EQ(divide_among({stage}, halves_).size(), 1);
  }
}

}  // namespace
}  // namespace tandem::scheduler
