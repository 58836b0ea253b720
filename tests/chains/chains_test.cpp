#include <gmock/gmock.h>

#include <chrono>
#include <cstdlib>
#include <random>
#include <thread>

#include "tests/chains/pipeline.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

class Chains : public testing::TestWithParam<bool> {
 protected:
  /// Runs the pipeline until so many of its calls are fused, which takes some compiling, and checks every result.
  Pipelines::Run expect_fused(const Pipeline& pipeline, std::uint64_t calls) {
    const Pipelines::Run expected = pipelines.one_by_one(pipeline);
    Pipelines::Run run;
    for (int attempt = 0; attempt < 1500 && (attempt == 0 || run.fused < calls) && !HasFailure(); ++attempt) {
      std::this_thread::sleep_for(attempt == 0 ? 0ms : 20ms);
      run = pipelines.at_once(pipeline);
      EXPECT_TRUE(run.results == expected.results) << pipeline << ", with " << run.fused << " fused";
    }
    EXPECT_EQ(run.chained, pipeline.calls.size()) << pipeline;
    EXPECT_EQ(run.fused, calls) << pipeline;
    return run;
  }

  const bool on_accelerator = GetParam();
  Pipelines pipelines{on_accelerator};
};

TEST_P(Chains, ElementWiseKernelsFuseWhateverTheirDimensions) {
  expect_fused({{{"map", 1, 0}, {"ramp", 2, 1}, {"reals", 3, 2, 1}, {"zip", 4, 3, 0}}, {1, 3}}, 4);
  expect_fused({{{"map", 0, 0}, {"sometimes", 0, 1, 2}, {"accumulate", 0, 0}}}, 3);
  expect_fused({{{"rounded", 1, 0}, {"rounded", 1, 1}}}, 2);
}

TEST_P(Chains, AReductionTakesInTheKernelsBeforeIt) {
  expect_fused({{{"map", 1, 0}, {"dot", 2, 1, 1}}, {1}}, 2);
  expect_fused({{{"accumulate", 1, 0}, {"accumulate", 2, 3}, {"dot", 4, 2, 1}}}, 3);
}

TEST_P(Chains, OnlyAcceleratorsRecomputeAStencilsInput) {
  expect_fused({{{"map", 1, 0}, {"blur_rows", 2, 1}, {"blur_columns", 3, 2}}, {1, 2}}, on_accelerator ? 3 : 0);
}

TEST_P(Chains, ATemporaryOutlastsTheTilesIfASingleTaskReadsIt) {
  expect_fused({{{"relax", 1, 0}, {"relax", 2, 1}, {"total", 3, 2}}, {2}}, 0);
}

TEST_P(Chains, CopiesAndFillsJoinIn) {
  expect_fused({{{"fill", 1}, {"accumulate", 1, 0}, {"copy", 2, 1}, {"map", 3, 2}}, {1}}, 4);
}

TEST_P(Chains, FusedCommandsHaveTimesInOrder) {
  const Pipelines::Run run = expect_fused({{{"map", 1, 0}, {"map", 2, 1}, {"relax", 3, 2}}}, 2);
  std::vector<std::uint64_t> times;
  for (const std::uint64_t node : run.nodes) {
    const v1::Timing& timing = pipelines.rig().timing(node);
    times.insert(times.end(), {timing.started(), timing.ended()});
    EXPECT_LT(timing.submitted(), timing.started());
    EXPECT_LT(timing.started(), timing.ended());
  }
  EXPECT_TRUE(std::ranges::is_sorted(times));
}

Pipeline random_pipeline(unsigned seed) {
  std::mt19937 random(seed);
  const auto any_image = [&] { return static_cast<int>(random() % Pipelines::images); };
  const std::vector<std::string> names = Pipelines::names();
  Pipeline pipeline;
  for (int latest = 0; pipeline.calls.size() < 2 + (seed % 6);) {
    const Call call{names[random() % names.size()], random() % 4 == 0 ? latest : any_image(),
                    random() % 4 == 0 ? any_image() : latest, random() % 2 == 0 ? any_image() : latest, random() % 8};
    if (Pipelines::works_in_place(call.name) || (call.out != call.first && call.out != call.second)) {
      latest = pipeline.calls.emplace_back(call).out;
      pipeline.temporaries.insert(random() % 4 == 0 ? any_image() : latest);
      pipeline.temporaries.erase(any_image());
    }
  }
  pipeline.temporaries.erase(pipeline.calls.back().out);
  return pipeline;
}

/// TANDEM_FIRST_SEED picks other pipelines. They take turns, so that each one's fusions compile while the others run.
TEST_P(Chains, RandomPipelinesGiveTheResultsOfRunningOneByOne) {
  const char* first_seed = std::getenv("TANDEM_FIRST_SEED");
  std::vector<std::pair<Pipeline, Pipelines::Run>> cases;
  for (unsigned seed = 0; seed < 40; ++seed) {
    const Pipeline pipeline = random_pipeline(seed + (first_seed != nullptr ? std::stoul(first_seed) : 0));
    cases.emplace_back(pipeline, pipelines.one_by_one(pipeline));
  }
  std::uint64_t fused = 0;
  for (int quiet_rounds = 0, round = 0; round < 500 && (quiet_rounds < 3 || fused < 10); ++round) {
    const auto compiles = [&] {
      return pipelines.rig().status().compiles + pipelines.rig().status().compile_cache_hits;
    };
    const std::uint64_t before = compiles();
    fused = 0;
    for (const auto& [pipeline, expected] : cases) {
      const Pipelines::Run run = pipelines.at_once(pipeline);
      ASSERT_TRUE(run.results == expected.results) << pipeline << ", with " << run.fused << " fused";
      fused += run.fused;
    }
    std::this_thread::sleep_for(100ms);
    quiet_rounds = compiles() == before ? quiet_rounds + 1 : 0;
  }
  EXPECT_GE(fused, 10U);
}

INSTANTIATE_TEST_SUITE_P(, Chains, testing::Bool(),
                         [](const auto& info) { return info.param ? "Accelerator" : "Cpu"; });

TEST(Chain, ThatCannotBeCompiledFailsOnlyTheKernelAtFault) {
  DeviceOptions options;
  options.set_eager_plans(true);
  Rig rig(options);
  const std::uint64_t data = rig.allocate(4096);
  const std::uint64_t other = rig.allocate(4096);
  const std::uint64_t count = rig.kernel("kernel void k(global uint* x) { x[get_global_id(0)] = get_global_id(0); }");
  const std::uint64_t greedy = rig.kernel(
      "kernel void k(global uint* x, long n) { uint own[1 << 18]; own[n] = x[0]; barrier(CLK_LOCAL_MEM_FENCE); "
      "x[get_global_id(0)] = own[x[1]]; }");
  const std::uint64_t gate = rig.submit(Step::gate());
  const std::uint64_t first = rig.then(Step::launch(count, {data}, {1024}));
  const std::uint64_t second = rig.then(Step::launch(greedy, {other, 0}, {1024}, {1024}));
  const std::uint64_t third = rig.then(Step::launch(count, {data + 8}, {2}));
  rig.close_gate(gate);
  EXPECT_EQ(rig.wait(first).message(), "");
  EXPECT_THAT(rig.wait(second).message(), testing::HasSubstr("private memory"));
  EXPECT_EQ(rig.wait(third).message(), "");
  EXPECT_EQ(rig.read(data, 20), bytes_of(Words{0, 1, 0, 1, 4}));
}

TEST(Chain, TakesNoPagesForTemporaries) {
  constexpr std::uint64_t words = std::uint64_t{8} << 20;
  Rig rig;
  const std::uint64_t data = rig.allocate(4 * words);
  const std::uint64_t smooth = rig.kernel(
      "kernel void k(global uint* out, global const uint* in, long n) { long i = get_global_id(0); "
      "out[i] = in[max(i - 1, 0L)] + in[min(i + 1, n - 1)]; }");
  rig.then(Step::fill(data, 4 * words, bytes_of(Words{1})));
  const std::uint64_t result = rig.allocate(4 * words);
  rig.wait(rig.then(Step::launch(smooth, {result, data, words}, {words})));
  const std::uint64_t before = rig.peak_resident_bytes();

  const std::uint64_t gate = rig.then(Step::gate());
  std::vector stages{data, rig.allocate(4 * words), rig.allocate(4 * words), result};
  for (std::size_t stage = 1; stage < stages.size(); ++stage) {
    rig.then(Step::launch(smooth, {stages[stage], stages[stage - 1], words}, {words}));
  }
  rig.then(Step::release(stages[1]));
  rig.then(Step::release(stages[2]));
  rig.wait(rig.submit(Step::marker()));
  rig.close_gate(gate);
  rig.wait(gate + 3);
  EXPECT_EQ(rig.read(result + (4 * words) - 8, 8), bytes_of(Words{8, 8}));
  EXPECT_GT(before, 8 * words);
  EXPECT_LT(rig.peak_resident_bytes() - before, 4 * words);
}

TEST(Chain, DoesNotHoldUpAGateThatALaterKernelIgnores) {
  DeviceOptions options;
  options.set_eager_plans(true);
  Rig rig(options);
  const std::uint64_t data = rig.allocate(4096);
  const std::uint64_t add = rig.kernel("kernel void k(global uint* x) { x[get_global_id(0)] += 1; }");
  rig.wait(rig.submit(Step::launch(add, {data}, {1024})));
  const std::uint64_t start = rig.submit(Step::gate());
  rig.then(Step::launch(add, {data}, {1024}));
  const std::uint64_t second = rig.then(Step::launch(add, {data}, {1024}));
  const std::uint64_t third = rig.submit(Step::launch(add, {data}, {1024}).after(second));
  const std::uint64_t waiter = rig.submit(Step::gate().after(second));
  rig.close_gate(start);
  rig.wait(third);
  rig.wait_until_opened(waiter);
  EXPECT_EQ(rig.status().nodes_chained, 2U);
}

}  // namespace
}  // namespace tandem::daemon
