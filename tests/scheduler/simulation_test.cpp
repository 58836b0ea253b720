// The real Coordinator on modelled devices. All times are simulated, so every figure is the same on each run.
#include <gtest/gtest.h>

#include "scheduler/simulator/scenarios.hpp"

namespace tandem::scheduler {
namespace {

constexpr double millisecond = 1e6;
constexpr std::uint64_t gibi = 1 << 30;
constexpr std::uint64_t rows = 4096;
constexpr DeviceId gpu{1};

TEST(LargeNode, DivisibleWorkIsCloseToTheLowerBound) {
  for (const Comparison& comparison : divisible_work()) {
    // A chain's seams run after its tiles, and overlap with nothing.
    EXPECT_LT(comparison.ratio(), comparison.name.starts_with("a chain") ? 1.2 : 1.1) << comparison.name;
    EXPECT_GE(comparison.ratio(), 1) << comparison.name;
  }
}

TEST(LargeNode, FourTimesAGpusMemoryMovesAtNearlyTheRateOfItsLink) {
  for (const Comparison& comparison : oversized_work()) {
    EXPECT_LT(comparison.ratio(), 1 / 0.85) << comparison.name;
  }
}

TEST(LargeNode, GraphsKeepCloseToHeftWhichKnowsTheFuture) {
  for (const std::size_t tiles : {6, 12, 18}) {
    EXPECT_LE(cholesky(tiles, true).ratio(), tiles < 18 ? 1.35 : 1.1) << tiles;
  }
  for (unsigned seed = 1; seed <= 5; ++seed) {
    EXPECT_LE(random_graph(500, seed, true).ratio(), 1.15) << seed;
  }
}

/// A CPU, and a GPU that is ten times as fast. A step takes the CPU 36 ms, and its array takes the link 21 ms.
class SmallNode : public testing::Test {
 protected:
  static std::vector<SimulatedDevice> devices() {
    std::vector<SimulatedDevice> devices = large_node();
    devices.resize(2);
    return devices;
  }

  SmallNode() { simulator_.submit(upload(array_)); }

  [[nodiscard]] Command update(const SimulatedKernel& kernel, double work_items = gibi / 4.0) const {
    return {&kernel,
            {{.slabs = rows, .work_items = work_items, .sweeps = {reading(array_, rows), writing(array_, rows)}}}};
  }

  /// Returns the mean time of a pass.
  double repeat(int passes, const std::vector<Command>& pass) {
    double time = 0;
    for (int count = 0; count < passes; ++count) {
      for (const Command& command : pass) {
        simulator_.submit(command);
      }
      time += simulator_.finish();
    }
    return time / passes;
  }

  [[nodiscard]] const Simulator::Counters& counters(DeviceId device) const { return simulator_.counters(device); }

  Simulator simulator_{devices()};
  const Range array_ = simulator_.allocate(gibi);
  SimulatedKernel kernel_{400};
  const SimulatedKernel light_{1};
};

TEST_F(SmallNode, ABriefProgramOpensNoGpu) {
  repeat(1, {update(kernel_)});
  repeat(1, std::vector(20'000, update(light_, 256)));
  EXPECT_FALSE(counters(gpu).opened);
}

TEST_F(SmallNode, AnIterationMovesWithoutWaitingForTheGpuToOpenAndThenStaysPut) {
  // Alone, the GPU would take 10.7 ms.
  kernel_.slowness = {1, 3};
  repeat(1, {update(kernel_)});
  for (int step = 0; step < 80; ++step) {
    ASSERT_LT(repeat(1, {update(kernel_)}), 60 * millisecond) << step;
  }
  EXPECT_LT(repeat(200, {update(kernel_)}), 9 * millisecond);
  EXPECT_GT(counters(cpu_device).work_items, 0);
  EXPECT_EQ(counters(gpu).bytes_in + counters(gpu).bytes_out, 0);
}

TEST_F(SmallNode, WorkLeavesAGpuThatTurnsSlowAndReturnsOnceItRecovers) {
  repeat(60, {update(kernel_)});
  simulator_.truth(gpu).instructions_per_nanosecond /= 100;
  repeat(10, {update(kernel_)});
  EXPECT_LT(repeat(20, {update(kernel_)}), 36 * 1.05 * millisecond);
  simulator_.truth(gpu).instructions_per_nanosecond *= 100;
  repeat(20, {update(kernel_)});
  EXPECT_LT(repeat(20, {update(kernel_)}), 4 * millisecond);
}

TEST_F(SmallNode, ALongKernelIsEvenedOutEvenIfTheFirstGuessIsFarOff) {
  kernel_ = {100'000, {1, 20}};
  // Alone, the CPU would take 8.9 s and the GPU 17.9 s.
  EXPECT_LT(repeat(1, {update(kernel_)}), 7500 * millisecond);
}

TEST_F(SmallNode, LightWorkOnTheClientsDataIsNoSlowerThanOnTheCpu) {
  const SimulatedKernel kernel{20};
  const std::vector pass{upload(array_), update(kernel), download(array_)};
  repeat(1000, pass);
  EXPECT_LT(repeat(200, pass), 1.02 * true_run_time(simulator_.truth(cpu_device), cpu_device, kernel, gibi / 4.0));
}

TEST_F(SmallNode, ATinyStepDoesNotPullTheDataOffTheGpu) {
  Command step = update(kernel_);
  Command tiny = update(light_, 1);
  step.divisible = tiny.divisible = false;
  repeat(100, {step});
  repeat(20, {step, tiny});
  EXPECT_LT(repeat(20, {step, tiny}), 4 * millisecond);
}

TEST_F(SmallNode, AKernelThatAsksForASharedGpuRunsInBriefParts) {
  simulator_.set_permit(gpu, {.longest_launch = 5 * millisecond});
  kernel_.instructions = 40'000;
  Command command = update(kernel_);
  command.device = gpu;
  repeat(2, {command});
  EXPECT_LE(counters(gpu).longest_part, 2.6 * millisecond);
  EXPECT_EQ(counters(cpu_device).work_items, 0);
}

TEST_F(SmallNode, TheNodeDeviceDoesNotWaitLongForAGpuThatOthersHold) {
  repeat(60, {update(kernel_)});
  simulator_.set_permit(gpu, {.held = false, .wait = 500 * millisecond});
  EXPECT_LT(repeat(5, {update(kernel_)}), 45 * millisecond);
}

}  // namespace
}  // namespace tandem::scheduler
