// Where data is and where kernels go: coherence and placement.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "scheduler/coherence.hpp"
#include "scheduler/dependencies.hpp"
#include "scheduler/placement.hpp"

namespace tandem::scheduler {
namespace {

constexpr MemoryId first_gpu{1};
constexpr MemoryId second_gpu{2};

using Uses = std::vector<Use>;

class Memories : public testing::Test {
 protected:
  bool claim(const Uses& footprint, MemoryId memory) {
    return coherence_.try_claim(NodeId{++nodes_}, footprint, memory);
  }

  /// Runs a node from start to end, and returns the transfers that it took.
  std::vector<Transfer> run(const Uses& footprint, MemoryId memory) {
    EXPECT_TRUE(claim(footprint, memory));
    std::vector<Transfer> transfers;
    while (const auto transfer = coherence_.next_transfer()) {
      transfers.push_back(*transfer);
      coherence_.transfer_ended(transfer->id, true);
    }
    EXPECT_TRUE(coherence_.next_supplied());
    coherence_.end_claim(footprint, memory);
    return transfers;
  }

  void write(Range range, MemoryId memory) { run({{range, false, Write::must}}, memory); }

  Coherence coherence_{3};
  std::uint64_t nodes_ = 0;
};

TEST_F(Memories, OnlyMissingBytesThatWereEverWrittenMove) {
  write({0, 100}, host_memory);
  write({20, 60}, first_gpu);
  const auto transfers = run({{{10, 500}, true}}, first_gpu);
  ASSERT_EQ(transfers.size(), 2);
  EXPECT_EQ(transfers[0].range, (Range{10, 20}));
  EXPECT_EQ(transfers[1].range, (Range{60, 100}));
  EXPECT_TRUE(run({{{10, 500}, true}}, first_gpu).empty());
}

TEST_F(Memories, OnlyACertainOverwriteSkipsTheUpload) {
  write({0, 100}, host_memory);
  EXPECT_EQ(run({{{0, 50}, false, Write::may}}, first_gpu).size(), 1);
  EXPECT_EQ(run({{{50, 100}, false, Write::must}}, first_gpu).size(), 0);
}

TEST_F(Memories, DataGoesFromDeviceToDeviceThroughTheHost) {
  write({0, 100}, first_gpu);
  claim({{{0, 100}, true}}, second_gpu);
  const Transfer down = *coherence_.next_transfer();
  EXPECT_EQ(std::pair(down.from, down.to), std::pair(first_gpu, host_memory));
  EXPECT_FALSE(coherence_.next_transfer());
  coherence_.transfer_ended(down.id, true);
  EXPECT_EQ(coherence_.next_transfer()->to, second_gpu);
}

TEST_F(Memories, NodesShareATransferThatIsUnderWay) {
  write({0, 100}, host_memory);
  claim({{{0, 100}, true}}, first_gpu);
  claim({{{0, 50}, true}}, first_gpu);
  claim({{{50, 60}, false, Write::must}}, first_gpu);
  const Transfer only = *coherence_.next_transfer();
  EXPECT_FALSE(coherence_.next_transfer());
  EXPECT_FALSE(coherence_.next_supplied());
  coherence_.transfer_ended(only.id, true);
  for (int node = 0; node < 3; ++node) {
    EXPECT_TRUE(coherence_.next_supplied());
  }
}

TEST_F(Memories, WritersShareOneMemoryOrTakeTurns) {
  const Uses update{{{0, 100}, true, Write::may}};
  EXPECT_TRUE(claim(update, first_gpu));
  EXPECT_TRUE(claim({{{200, 300}, true, Write::may}}, second_gpu));
  EXPECT_TRUE(claim({{{90, 110}, true, Write::may}}, first_gpu));
  EXPECT_FALSE(claim({{{0, 10}, true}}, second_gpu));
  EXPECT_FALSE(coherence_.next_to_retry());
  coherence_.end_claim(update, first_gpu);
  EXPECT_EQ(coherence_.next_to_retry(), NodeId{4});
}

TEST_F(Memories, SharedMemoryNeitherMovesNorConflicts) {
  const Uses shared{{{0, 100}, true, Write::may, true}};
  EXPECT_TRUE(claim(shared, host_memory));
  EXPECT_TRUE(claim(shared, first_gpu));
  EXPECT_FALSE(coherence_.next_transfer());
}

TEST_F(Memories, AFailedTransferFailsItsNodeAndIsTriedAgainForTheNext) {
  const Uses read{{{0, 100}, true}};
  write({0, 100}, first_gpu);
  claim(read, second_gpu);
  coherence_.transfer_ended(coherence_.next_transfer()->id, false);
  EXPECT_FALSE(coherence_.next_transfer());
  EXPECT_FALSE(coherence_.next_supplied()->intact);
  coherence_.end_claim(read, second_gpu);
  EXPECT_EQ(run(read, second_gpu).size(), 2);
}

/// Runs random nodes on three memories in a random order. A node's dependencies come from the cells that it really
/// touches, but its footprint is often far wider, as for a kernel whose indices are unknown.
class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed) {
    for (std::uint64_t& cell : memories_[0]) {
      cell = random_();
    }
    expected_ = memories_[0];
    add({{0, 0}, {0, 0}, {{{0, cells}, false, Write::must}}, host_memory}, {{{0, cells}, false, Write::must}});
    for (int count = 0; count < 60; ++count) {
      add_random_node();
    }
    add({{0, 0}, {0, 0}, {{{0, cells}, true}}, host_memory}, {{{0, cells}, true}});
  }

  void check() {
    for (gather_steps(); !steps_.empty(); gather_steps()) {
      std::swap(steps_.back(), steps_[random_() % steps_.size()]);
      const auto step = std::move(steps_.back());
      steps_.pop_back();
      step();
    }
    ASSERT_EQ(ended_, nodes_.size());
    ASSERT_EQ(memories_[0], expected_);
  }

 private:
  static constexpr std::uint64_t cells = 48;
  using Cells = std::array<std::uint64_t, cells>;
  struct Node {
    Range input;
    Range output;
    Uses footprint;
    MemoryId memory;

    void apply(Cells& data) const {
      std::uint64_t hash = 1;
      for (std::uint64_t cell = input.begin; cell < input.end; ++cell) {
        hash = hash * 31 + data[cell];
      }
      for (std::uint64_t cell = output.begin; cell < output.end; ++cell) {
        data[cell] = hash + cell;
      }
    }
  };

  void add(const Node& node, const Uses& touched) {
    nodes_.push_back(node);
    node.apply(expected_);
    dependencies_.add(NodeId{nodes_.size()}, {}, {}, touched);
    dependencies_.let_go(NodeId{nodes_.size()});
  }

  void add_random_node() {
    const auto narrow = [&] {
      const std::uint64_t begin = random_() % cells;
      return Range{begin, std::min(cells, begin + 1 + random_() % 5)};
    };
    const auto widen = [&](Range range) {
      return Range{random_() % (range.begin + 1), range.end + random_() % (cells - range.end + 1)};
    };
    const Range input = narrow();
    const Range output = narrow();
    const Uses touched{{input, true}, {output, false, Write::must}};
    const Uses footprint{{random_() % 2 == 0 ? input : widen(input), true},
                         random_() % 2 == 0 ? touched[1] : Use{widen(output), false, Write::may}};
    add({input, output, footprint, MemoryId(random_() % 3)}, touched);
  }

  void gather_steps() {
    while (const auto ready = dependencies_.next_ready()) {
      claim_later(ready->node);
    }
    while (const auto parked = coherence_.next_to_retry()) {
      claim_later(*parked);
    }
    while (const auto transfer = coherence_.next_transfer()) {
      steps_.emplace_back([this, transfer] { move(*transfer); });
    }
    while (const auto supplied = coherence_.next_supplied()) {
      steps_.emplace_back([this, supplied] { run(supplied->node); });
    }
  }

  void claim_later(NodeId id) {
    steps_.emplace_back([this, id] { coherence_.try_claim(id, node(id).footprint, node(id).memory); });
  }

  /// Reads now and writes later, so that anything in between shows.
  void move(const Transfer& transfer) {
    steps_.emplace_back([this, transfer, source = memories_[number(transfer.from)]] {
      std::copy_n(&source[transfer.range.begin], transfer.range.size(),
                  &memories_[number(transfer.to)][transfer.range.begin]);
      coherence_.transfer_ended(transfer.id, true);
    });
  }

  void run(NodeId id) {
    node(id).apply(memories_[number(node(id).memory)]);
    steps_.emplace_back([this, id] {
      coherence_.end_claim(node(id).footprint, node(id).memory);
      dependencies_.end(id, no_node);
      ++ended_;
    });
  }

  const Node& node(NodeId id) const { return nodes_[number(id) - 1]; }

  std::mt19937 random_;
  std::array<Cells, 3> memories_{};
  Cells expected_{};
  std::vector<Node> nodes_;
  std::size_t ended_ = 0;
  Dependencies dependencies_;
  Coherence coherence_{3};
  std::vector<std::function<void()>> steps_;
};

TEST(RandomGraphs, GiveTheResultOfRunningNodesOneByOne) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    ASSERT_NO_FATAL_FAILURE(Simulation(seed).check()) << "seed " << seed;
  }
}

constexpr double millisecond = 1e6;
constexpr std::uint64_t gigabyte = 1'000'000'000;
constexpr DeviceId cpu{0};

DeviceModel gpu_model(MemoryId memory) {
  return {.memory = memory,
          .instructions_per_nanosecond = 2000,
          .work_items_at_once = 10'000,
          .launch_time = 15'000,
          .open_time = 400 * millisecond,
          .compile_time = 50 * millisecond,
          .link_bytes_per_nanosecond = 10,
          .link_latency = 15'000};
}

/// A CPU and two GPUs that are guessed to be 20 times as fast. A gigabyte takes 100 ms to reach one.
class Placement : public Memories {
 protected:
  /// Places and runs one launch, which takes `cpu_time` on the CPU and `1 / speedup_` of that on a GPU.
  DeviceId launch(KernelCosts& kernel, double work_items, double cpu_time, const Uses& footprint) {
    const DeviceId device = placer_.choose(kernel, work_items, footprint, coherence_);
    const double estimate = placer_.enqueue(device, kernel, work_items);
    run(footprint, MemoryId{number(device)});
    placer_.learn_run(device, kernel, work_items, device == cpu ? cpu_time : 15'000 + cpu_time / speedup_);
    placer_.dequeue(device, estimate);
    return device;
  }

  /// Counts the launches on each device in a thousand steps of 10 ms.
  std::array<int, 3> iterate(const Uses& footprint, const std::function<void()>& between = [] {}) {
    std::array<int, 3> launches{};
    for (int step = 0; step < 1000; ++step) {
      ++launches[number(launch(kernel_, 1e7, 10 * millisecond, footprint))];
      between();
    }
    return launches;
  }

  void SetUp() override { write({0, gigabyte}, host_memory); }

  const Uses grid_{{{0, gigabyte}, true, Write::may}};
  KernelCosts kernel_{.instructions = 20};
  double speedup_ = 20;
  Placer placer_{{{.instructions_per_nanosecond = 100, .launch_time = 1000, .compile_time = 50 * millisecond},
                  gpu_model(first_gpu),
                  gpu_model(second_gpu)}};
};

TEST_F(Placement, AnIterationMovesToOneGpuAfterLosingAboutWhatTheMoveCosts) {
  const auto launches = iterate(grid_);
  EXPECT_GT(launches[0], 40);
  EXPECT_LT(launches[0], 70);
  EXPECT_EQ(launches[2], 0);
}

TEST_F(Placement, WorkComesBackFromGpusThatProveSlower) {
  speedup_ = 0.25;
  EXPECT_GT(iterate(grid_)[0], 950);
}

TEST_F(Placement, WorkWhoseDataComesFromTheClientEachTimeStaysOnTheCpu) {
  const auto upload = [&] {
    write({0, gigabyte}, host_memory);
    placer_.note_client_traffic(gigabyte);
  };
  EXPECT_EQ(iterate(grid_, upload)[0], 1000);
}

TEST_F(Placement, SharedMemoryCountsAsTrafficAtEveryLaunch) {
  EXPECT_EQ(iterate({{{2 * gigabyte, 3 * gigabyte}, true, Write::may, true}})[0], 1000);
}

TEST_F(Placement, TinyKernelsNeverOpenAGpuHoweverManyAreQueued) {
  for (int step = 0; step < 100'000; ++step) {
    ASSERT_EQ(placer_.choose(kernel_, 256, {}, coherence_), cpu);
    placer_.enqueue(cpu, kernel_, 256);
  }
}

TEST_F(Placement, ATinyStepDoesNotPullTheDataOffTheGpu) {
  iterate(grid_);
  KernelCosts tiny{.instructions = 5};
  const auto tiny_step = [&] { ASSERT_NE(launch(tiny, 1, 1000, grid_), cpu); };
  EXPECT_EQ(iterate(grid_, tiny_step)[0], 0);
}

TEST_F(Placement, LongIndependentKernelsStartOnGpusAndSpreadOverThem) {
  std::array<int, 3> launches{};
  for (int branch = 0; branch < 8; ++branch) {
    const DeviceId device = placer_.choose(kernel_, 1e11, {}, coherence_);
    placer_.enqueue(device, kernel_, 1e11);
    ++launches[number(device)];
  }
  EXPECT_EQ(launches, (std::array{0, 4, 4}));
}

TEST_F(Placement, AnExcludedDeviceGetsNothing) { EXPECT_EQ(placer_.choose(kernel_, 1e11, {}, coherence_, 0b110), cpu); }

}  // namespace
}  // namespace tandem::scheduler
