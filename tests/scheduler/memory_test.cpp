// Which memories hold which bytes.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "scheduler/coherence.hpp"
#include "scheduler/dependencies.hpp"

namespace tandem::scheduler {
namespace {

constexpr MemoryId first_gpu{1};
constexpr MemoryId second_gpu{2};

using Uses = std::vector<Use>;

class Memories : public testing::Test {
 protected:
  bool claim(const Uses& footprint, MemoryId memory) {
    return coherence_.try_claim(PartId{++nodes_}, footprint, memory);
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
  EXPECT_EQ(coherence_.next_to_retry(), PartId{4});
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
      claim_later(NodeId{number(*parked)});
    }
    while (const auto transfer = coherence_.next_transfer()) {
      steps_.emplace_back([this, transfer] { move(*transfer); });
    }
    while (const auto supplied = coherence_.next_supplied()) {
      steps_.emplace_back([this, supplied] { run(NodeId{number(supplied->part)}); });
    }
  }

  void claim_later(NodeId id) {
    steps_.emplace_back([this, id] { coherence_.try_claim(PartId{number(id)}, node(id).footprint, node(id).memory); });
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

}  // namespace
}  // namespace tandem::scheduler
