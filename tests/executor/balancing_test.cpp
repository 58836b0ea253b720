// Splitting, streaming and grants, on real executors with test devices.
#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "tests/executor/random_graph.hpp"
#include "tests/harness/process.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;
using test::eventually;
using testing::HasSubstr;

constexpr std::uint32_t node_device = 0;
constexpr std::uint32_t gpu = 2;
constexpr std::uint64_t kibi = 1 << 10;
constexpr std::uint64_t mebi = 1 << 20;

DeviceOptions options(std::uint32_t test_devices, bool eager) {
  DeviceOptions options;
  options.set_test_devices(test_devices);
  options.set_eager_plans(eager);
  return options;
}

/// The test devices are held, and have these memories.
Grant capped(const std::vector<std::uint64_t>& caps) {
  Grant grant;
  grant.set_memory_bytes(Rig::memory_limit);
  for (const std::uint64_t cap : caps) {
    GpuGrant& device = *grant.add_gpus();
    device.set_device(gpu + grant.gpus_size() - 1);
    device.set_held(true);
    device.set_turn(1);
    device.set_memory_bytes(cap);
    device.set_most_memory_bytes(cap);
  }
  return grant;
}

unsigned graphs_to_run(unsigned usual) {
  const char* count = std::getenv("TANDEM_RANDOM_GRAPHS");
  return count != nullptr ? std::stoul(count) : usual;
}

// The smallest memory holds little more than one array.
TEST(RandomGraphs, GiveTheResultOfRunningNodesOneByOneHoweverTheyAreCut) {
  Grant grant = capped({64 * mebi, 256 * kibi, 160 * kibi});
  Rig rig(options(3, true), grant);
  const RandomGraph::Kernels kernels(rig);
  std::minstd_rand random(1);
  const auto interrupt = [&] {
    if (random() % 8 == 0) {
      Grant less = grant;
      GpuGrant& device = *less.mutable_gpus(static_cast<int>(random() % 3));
      device.set_held(random() % 2 == 0);
      device.set_memory_bytes(random() % 2 == 0 ? 0 : device.memory_bytes());
      rig.send_grant(less);
      std::this_thread::sleep_for(200us);
      rig.send_grant(grant);
    }
  };
  const StatusPage& status = rig.status();
  const unsigned seeds = graphs_to_run(40);
  // Fused kernels are compiled in the background, so a busy machine may need more graphs to use one.
  for (unsigned seed = 0; seed < seeds || (status.nodes_fused == 0 && seed < 1000); ++seed) {
    RandomGraph graph(rig, kernels, seed, {node_device, node_device, node_device, 1, 2, 3, 4},
                      seed % 4 == 3 ? std::function(interrupt) : nullptr);
    ASSERT_NO_FATAL_FAILURE(graph.check()) << "seed " << seed;
  }
  EXPECT_GT(status.nodes_split, 100);
  EXPECT_GT(status.nodes_streamed, 10);
  EXPECT_GT(status.nodes_chained, 100);
  EXPECT_GT(status.nodes_fused, 0);
  EXPECT_GT(status.devices[3].bytes_evicted, 0);
  EXPECT_GT(status.devices[4].bytes_evicted, 0);
}

TEST(RandomGraphs, GiveThatResultOnTheCpuAlone) {
  Rig rig(options(0, true));
  const RandomGraph::Kernels kernels(rig);
  for (unsigned seed = 0; seed < graphs_to_run(20); ++seed) {
    ASSERT_NO_FATAL_FAILURE(RandomGraph(rig, kernels, seed, {0}).check()) << "seed " << seed;
  }
}

TEST(Splitting, WorkItemsSeeTheIdsAndSizesOfTheWholeLaunch) {
  Rig rig(options(2, true));
  const auto describe = rig.kernel(R"(
      kernel void k(global uint* out) {
        out[get_global_id(1) * 8 + get_global_id(0)] =
            ((get_group_id(1) * 100 + get_num_groups(1)) * 10 + get_local_id(1)) * 1000 + get_global_size(1);
      })");
  Words expected;
  for (std::uint32_t item = 0; item < 8 * 120; ++item) {
    expected.push_back(((item / 8 / 3 * 100 + 40) * 10 + item / 8 % 3) * 1000 + 120);
  }
  for (int round = 0; round < 4; ++round) {
    const auto out = rig.allocate(4 * expected.size());
    rig.then(Step::launch(describe, {out}, {8, 120}, {4, 3}));
    EXPECT_TRUE(rig.read(out, 4 * expected.size()) == bytes_of(expected));
  }
  EXPECT_GT(rig.status().nodes_split, 0);
}

class CappedGpu : public testing::Test, protected Rig {
 protected:
  static constexpr std::uint64_t cap = 4 * mebi;

  CappedGpu() : Rig(options(1, false), capped({cap})) {}

  std::uint64_t zeros(std::uint64_t bytes) {
    const std::uint64_t address = allocate(bytes);
    then(Step::fill(address, bytes, bytes_of(Words{0})).on(1));
    return address;
  }
  std::uint64_t add_ids(std::uint64_t address, std::uint64_t bytes, std::uint32_t device = gpu) {
    return then(Step::launch(add_ids_, {address}, {bytes / 4}).on(device).timed());
  }
  void expect_ids_times(std::uint32_t factor, std::uint64_t address, std::uint64_t bytes) {
    Words expected(bytes / 4);
    std::ranges::generate(expected, [&, next = 0U]() mutable { return factor * next++; });
    EXPECT_TRUE(read(address, bytes) == bytes_of(expected));
  }
  void regrant() { send_grant(grant_); }

  const std::uint64_t add_ids_ = kernel("kernel void k(global uint* x) { x[get_global_id(0)] += get_global_id(0); }");
  const StatusPage::Device& page_ = status().devices[gpu];
  Grant grant_ = capped({cap});
  GpuGrant& lease_ = *grant_.mutable_gpus(0);
};

TEST_F(CappedGpu, FourTimesItsMemoryIsStreamedThroughIt) {
  const auto data = zeros(4 * cap);
  for (int pass = 0; pass < 3; ++pass) {
    const std::uint64_t before = page_.bytes_to_device;
    const auto launch = add_ids(data, 4 * cap);
    ASSERT_EQ(wait(launch).message(), "");
    EXPECT_EQ(timing(launch).device(), gpu);
    EXPECT_LE(page_.memory_bytes, cap);
    // From the second pass on, some of it is there already.
    EXPECT_LE(page_.bytes_to_device - before, pass == 0 ? 4 * cap : 4 * cap - cap / 8);
  }
  expect_ids_times(3, data, 4 * cap);
  EXPECT_EQ(status().nodes_streamed, 3);
}

TEST_F(CappedGpu, ALoopOverSlightlyMoreThanFitsKeepsMostOfIt) {
  std::vector<std::uint64_t> arrays(10);
  std::ranges::generate(arrays, [&] { return zeros(cap / 8); });
  std::uint64_t before = 0;
  for (int pass = 0; pass < 6; ++pass) {
    before = page_.bytes_to_device;
    for (const std::uint64_t array : arrays) {
      ASSERT_EQ(wait(add_ids(array, cap / 8)).message(), "");
    }
  }
  EXPECT_LE(page_.bytes_to_device - before, 3 * cap / 8);
  for (const std::uint64_t array : arrays) {
    expect_ids_times(6, array, cap / 8);
  }
}

TEST_F(CappedGpu, AKernelThatCannotBeStreamedFailsThereAndRunsOnTheNodeDevice) {
  const auto chase = kernel("kernel void k(global uint* x) { x[x[get_global_id(0)] + get_global_id(0)] = 0; }");
  const v1::Failed failed = wait(then(Step::launch(chase, {zeros(2 * cap)}, {1000}).on(gpu)));
  EXPECT_EQ(failed.code(), v1::ERROR_CODE_OUT_OF_MEMORY);
  EXPECT_THAT(failed.message(), HasSubstr("does not fit in the 4194304 bytes"));
  EXPECT_EQ(wait(then(Step::launch(chase, {zeros(2 * cap)}, {1000}).on(node_device))).message(), "");
}

TEST_F(CappedGpu, AKernelWaitsForTheJobsTurn) {
  const auto data = zeros(mebi);
  lease_.set_held(false);
  regrant();
  ASSERT_TRUE(eventually([&] { return page_.turn_ended == 1; }));
  const auto launch = add_ids(data, mebi);
  ASSERT_TRUE(eventually([&] { return page_.wanted == 1; }));
  EXPECT_EQ(page_.kernels_launched, 0);

  lease_.set_held(true);
  lease_.set_turn(2);
  regrant();
  EXPECT_EQ(wait(launch).message(), "");
  EXPECT_TRUE(eventually([&] { return page_.wanted == 0; }));
  expect_ids_times(1, data, mebi);
}

TEST_F(CappedGpu, MemoryThatIsTakenAwayIsWrittenBackAndAskedForAgain) {
  const auto data = zeros(mebi);
  wait(add_ids(data, mebi));
  ASSERT_TRUE(eventually([&] { return page_.memory_bytes == mebi; }));
  lease_.set_memory_bytes(0);
  regrant();
  ASSERT_TRUE(eventually([&] { return page_.memory_bytes == 0; }));
  EXPECT_EQ(page_.bytes_from_device, mebi);

  add_ids(data, mebi);
  ASSERT_TRUE(eventually([&] { return page_.wanted_memory_bytes == mebi; }));
  // It makes do with less than it asked for.
  lease_.set_memory_bytes(mebi / 2);
  regrant();
  expect_ids_times(2, data, mebi);
  EXPECT_LE(page_.memory_bytes, mebi / 2);
}

TEST_F(CappedGpu, OutOfServiceItFailsOnlyTheKernelsThatNameIt) {
  const auto data = zeros(mebi);
  lease_.set_held(false);
  lease_.set_out_of_service("it failed its self-test");
  regrant();
  ASSERT_TRUE(eventually([&] { return page_.turn_ended == 1; }));
  EXPECT_THAT(wait(add_ids(zeros(mebi), mebi)).message(), HasSubstr("it failed its self-test"));
  add_ids(data, mebi, node_device);
  expect_ids_times(1, data, mebi);
}

}  // namespace
}  // namespace tandem::daemon
