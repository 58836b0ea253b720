// Each kind of command, from the client core to a real executor and back.
#include <malloc.h>
#include <sys/mman.h>

#include <fstream>
#include <future>
#include <thread>

#include "support/mapping.hpp"
#include "tests/core/job_fixture.hpp"

namespace tandem::client {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Sizes that travel inline, just in chunks, and in more chunks than a lane holds.
constexpr std::array<std::size_t, 4> word_counts{1, 16384, 16385, 5'000'003};

class Commands : public JobTest {
 protected:
  void reopen_with_report(const char* setting) {
    test::set_environment({{"TANDEM_REPORT", setting}});
    open(shared_site().server);
    test::set_environment({{"TANDEM_REPORT", std::nullopt}});
  }
};
INSTANTIATE_TEST_SUITE_P(, Commands, all_routes, route_name);

TEST_P(Commands, DataGoesThroughAKernelAndBack) {
  for (const std::size_t count : word_counts) {
    const Words input = counting(count);
    Word* data = allocate(count);
    copy(in_order, data, input.data(), count);
    advance(in_order, {data, data, 5}, count);
    Words expected(count);
    std::ranges::transform(input, expected.begin(), [](Word word) { return word * 3 + 5; });
    EXPECT_TRUE(read(data, count) == expected) << count;
    job->release(data);
  }
}

TEST_P(Commands, SharedMemoryIsOfferedOnlyWhereItWorks) {
  ASSERT_EQ(job->shares_memory(), GetParam() == Route::shared_memory);
  if (!job->shares_memory()) {
    EXPECT_THAT(error_of([&] { allocate(1, v1::MEMORY_KIND_SHARED); }), IsError(v1::ERROR_CODE_UNSUPPORTED, "shared"));
    return;
  }
  for (Word round = 0; round < 200; ++round) {
    Word* shared = allocate(1, v1::MEMORY_KIND_SHARED);
    *shared = round;
    expect_success(advance(in_order, {shared, shared, 1}, 1));
    ASSERT_EQ(*shared, round * 3 + 1);
    job->release(shared);
  }
}

TEST_P(Commands, AnUploadSeesWhatEarlierNodesWroteToItsSource) {
  for (const std::size_t count : word_counts) {
    Words host(count);
    Word* first = allocate(count);
    Word* second = allocate(count);
    fill(in_order, first, count, 1);
    copy(in_order, host.data(), first, count);
    copy(in_order, second, host.data(), count);
    EXPECT_TRUE(read(second, count) == Words(count, 1)) << count;

    copy(in_order, host.data(), first, count);
    job->host_task(in_order, [&] { host.back() += 10; });
    copy(in_order, second, host.data(), count);
    EXPECT_THAT(read(second + count - 1, 1), ElementsAre(11)) << count;
  }
}

TEST_P(Commands, ALaterEventImpliesThatADownloadHasLanded) {
  const std::size_t count = word_counts.back();
  Word* data = allocate(count);
  Words host(count);
  fill(in_order, data, count, 9);
  copy(in_order, host.data(), data, count);
  expect_success(job->marker(in_order));
  EXPECT_EQ(host.back(), 9);
}

TEST_P(Commands, DownloadsToTheSameBytesLandInOrder) {
  const std::size_t count = 300'000;
  Word* ones = allocate(count);
  Word* twos = allocate(count);
  fill(in_order, ones, count, 1);
  fill(in_order, twos, count, 2);
  for (int round = 0; round < 50; ++round) {
    Words host(count);
    copy(in_order, &host.front(), twos, 1);
    copy(in_order, host.data(), ones, count);
    copy(in_order, &host.back(), twos, 1);
    job->wait(*queue);
    ASSERT_EQ(host.front(), 1);
    ASSERT_EQ(host.back(), 2);
  }
}

TEST_P(Commands, AGateHoldsBackOnlyWhatFollowsIt) {
  const std::size_t count = word_counts.back();
  Words host(count);
  Word* held = allocate(count);
  Word* free = allocate(count);
  const Gate gate = job->gate({});
  const std::array after{gate.closed};
  const EventPtr upload = copy({.after = after}, held, host.data(), count);
  expect_success(gate.opened);

  const Words other = counting(count);
  copy(in_order, free, other.data(), count);
  EXPECT_TRUE(read(free, count) == other);
  EXPECT_FALSE(upload->ended());

  host.back() = 4;
  job->close_gate(gate);
  expect_success(upload);
  EXPECT_THAT(read(held + count - 1, 1), ElementsAre(4));
}

TEST_P(Commands, ABarrierOrdersAnOutOfOrderQueue) {
  const auto unordered = job->make_queue({});
  const Placement plain{.queue = unordered.get()};
  const Gate gate = job->gate(plain);
  expect_success(job->marker(plain));
  const EventPtr barrier = job->marker({.queue = unordered.get(), .behind_queue = true, .holds_queue = true});
  const EventPtr held = job->marker(plain);
  expect_success(job->marker({}));
  EXPECT_FALSE(barrier->ended());
  EXPECT_FALSE(held->ended());
  job->close_gate(gate);
  expect_success(held);
}

TEST_P(Commands, AGateMayBeClosedBeforeItsTurn) {
  const Gate first = job->gate(in_order);
  const Gate second = job->gate(in_order);
  job->close_gate(second);
  EXPECT_FALSE(second.closed->ended());
  job->close_gate(first);
  expect_success(second.closed);
  expect_success(second.opened);
}

TEST_P(Commands, HostTasksAndCallbacksRunThoughNobodyWaits) {
  std::promise<void> task_ran;
  std::promise<void> called_back;
  job->host_task(in_order, [&] { task_ran.set_value(); });
  EXPECT_EQ(task_ran.get_future().wait_for(test::default_patience), std::future_status::ready);
  job->when_ended(job->marker(in_order), [&] { called_back.set_value(); });
  EXPECT_EQ(called_back.get_future().wait_for(test::default_patience), std::future_status::ready);
  close();
}

TEST_P(Commands, AHostTaskMaySubmitAndWait) {
  Word* data = allocate(1);
  Word seen = 0;
  expect_success(job->host_task({}, [&] {
    fill(in_order, data, 1, 8);
    seen = read(data, 1).front();
  }));
  EXPECT_EQ(seen, 8);
}

TEST_P(Commands, AFailurePoisonsWhatDependsOnItAndSparesHostMemory) {
  for (const std::size_t count : word_counts) {
    Word* data = allocate(count);
    const std::array writes{Access{data, count * sizeof(Word), v1::ACCESS_MODE_READ_WRITE}};
    const std::array failed{
        job->host_task({.queue = queue.get(), .accesses = writes}, [] { throw std::runtime_error("no luck \xFF"); })};
    Words host(count, 3);
    const EventPtr download = copy(in_order, host.data(), data, count);
    const EventPtr upload = copy({.after = failed}, allocate(count), host.data(), count);
    const EventPtr skipped = job->host_task({.after = failed}, [] { ADD_FAILURE() << "it ran"; });
    EXPECT_THAT(outcome(failed[0]), IsError(v1::ERROR_CODE_HOST, "no luck ?"));
    for (const EventPtr& event : {download, upload, skipped, copy({.after = failed}, data, host.data(), count)}) {
      EXPECT_EQ(outcome(event).code(), v1::ERROR_CODE_POISONED) << count;
    }
    EXPECT_TRUE(host == Words(count, 3));
    EXPECT_THAT(job->take_failures(*queue), ElementsAre(failed[0], download));
    EXPECT_THAT(job->take_failures(*queue), ElementsAre());

    fill(in_order, data, count, 6);
    EXPECT_TRUE(read(data, count) == Words(count, 6));
  }
}

TEST_P(Commands, RectangularCopiesMoveOnlyTheirRows) {
  for (const std::size_t side : {std::size_t{8}, std::size_t{64}}) {
    const std::size_t count = side * side * side;
    const Words cube = counting(count, 1);
    const std::size_t row = side * sizeof(Word);
    const auto copy_box = [&](Word* destination, bool from_cube, bool to_cube, const Word* source) {
      job->copy(in_order, {.destination = destination,
                           .source = source,
                           .row_bytes = row - 3 * sizeof(Word),
                           .rows = side - 2,
                           .slices = side - 1,
                           .destination_row_pitch = to_cube ? row : 0,
                           .destination_slice_pitch = to_cube ? row * side : 0,
                           .source_row_pitch = from_cube ? row : 0,
                           .source_slice_pitch = from_cube ? row * side : 0});
    };
    const std::size_t corner = side * side + side + 1;
    Word* packed = allocate(count);
    Word* spread = allocate(count);
    Words staged(count);
    Words result(count);
    copy_box(packed, true, false, &cube[corner]);
    copy_box(spread, false, true, packed);
    copy_box(staged.data(), true, true, spread);
    copy_box(&result[corner], true, true, staged.data());
    job->wait(*queue);

    Words expected(count);
    for (std::size_t index = 0; index < count; ++index) {
      const std::size_t x = index % side;
      const std::size_t y = index / side % side;
      expected[index] = x >= 1 && x < side - 2 && y >= 1 && y < side - 1 && index >= side * side ? cube[index] : 0;
    }
    EXPECT_TRUE(result == expected) << side;
  }
}

TEST_P(Commands, EmptyCommandsSucceed) {
  Word* data = allocate(0);
  expect_success(copy(in_order, nullptr, nullptr, 0));
  expect_success(fill(in_order, data, 0, 1));
  expect_success(advance(in_order, {data, data, 0}, 0));
}

TEST_P(Commands, BadCommandsAreRefusedAtOnceAndHarmNothing) {
  ASSERT_TRUE(program->built().succeeded()) << program->built().log();
  Word* data = allocate(8);
  Words host(9);
  const Arguments arguments{data, data, 0};
  const auto in_fours = job->kernel(program, "in_fours");
  const auto refusal = [&](const std::function<void(Launch&)>& change) {
    Launch launch = launch_of(*in_fours, arguments, 8);
    change(launch);
    return error_of([&] { job->launch(in_order, launch); });
  };
  constexpr auto range = v1::ERROR_CODE_INVALID_RANGE;
  constexpr auto argument = v1::ERROR_CODE_INVALID_ARGUMENT;
  EXPECT_THAT(refusal([](Launch& launch) { launch.group_size = {3, 1, 1}; }), IsError(range, "does not divide"));
  EXPECT_THAT(refusal([](Launch& launch) { launch.group_size = {2, 1, 1}; }), IsError(range, "requires groups of 4"));
  EXPECT_THAT(refusal([](Launch& launch) { launch.group_size = launch.global_size = {1 << 30, 1, 1}; }),
              IsError(range, "exceeds the limit"));
  EXPECT_THAT(refusal([](Launch& launch) { launch.global_offset[0] = UINT64_MAX; }), IsError(range, "64 bits"));
  EXPECT_THAT(refusal([](Launch& launch) { launch.arguments = {}; }), IsError(argument, "in_fours takes 24 bytes"));
  EXPECT_THAT(refusal([](Launch& launch) { launch.local_bytes = SIZE_MAX; }),
              IsError(v1::ERROR_CODE_OUT_OF_MEMORY, "local memory"));
  EXPECT_THAT(error_of([&] { copy(in_order, data, host.data(), 9); }), IsError(argument, "allocation of 32 bytes"));
  EXPECT_THAT(error_of([&] { copy(in_order, host.data(), data + 8, 1); }), IsError(argument, "no live allocation"));
  EXPECT_THAT(error_of([&] { fill(in_order, host.data(), 1, 0); }), IsError(argument, "no live allocation"));
  EXPECT_THAT(error_of([&] { job->release(data + 1); }), IsError(argument, "cannot free"));
  EXPECT_THAT(error_of([&] { job->make_queue({.device = 99}); }), IsError(argument, "no device 99"));

  job->launch(in_order, launch_of(*in_fours, arguments, 8));
  EXPECT_THAT(read(data, 8), ElementsAre(0, 1, 2, 3, 0, 1, 2, 3));
}

TEST_P(Commands, LaunchesOfKernelsThatDoNotBuildFail) {
  const Arguments arguments{};
  const auto broken = job->build(opencl_source("kernel void broken() { undeclared = 1; }"));
  const EventPtr launched = job->launch({}, launch_of(*job->kernel(broken, "broken"), arguments, 1));
  EXPECT_EQ(outcome(launched).code(), v1::ERROR_CODE_BUILD);
  EXPECT_FALSE(broken->built().succeeded());
  EXPECT_THAT(broken->built().log(), HasSubstr("undeclared"));
  EXPECT_THAT(outcome(job->launch({}, launch_of(*job->kernel(program, "absent"), arguments, 1))).what(),
              HasSubstr("absent"));
}

TEST_P(Commands, ALaunchOutlivesItsProgram) {
  Word* data = allocate(1);
  fill(in_order, data, 1, 2);
  const Gate gate = job->gate(in_order);
  advance(in_order, {data, data, 1}, 1);
  advance_kernel.reset();
  program.reset();
  job->close_gate(gate);
  EXPECT_THAT(read(data, 1), ElementsAre(7));
}

TEST_P(Commands, EachVariantIsReportedOnceIfTheEnvironmentAsks) {
  const auto reports_with = [&](const char* setting) {
    reopen_with_report(setting);
    Word* const first = allocate(64);
    Word* const second = allocate(64);
    const auto in_fours = job->kernel(program, "in_fours");
    const Arguments arguments{first, second, 0};
    Launch grouped = launch_of(*in_fours, arguments, 64);
    grouped.group_size = {4, 1, 1};
    testing::internal::CaptureStderr();
    for (int round = 0; round < 2; ++round) {
      advance(in_order, {first, second, 1}, 64);
      advance(in_order, {first, first, 1}, 64);
      expect_success(job->launch(in_order, grouped));
    }
    return testing::internal::GetCapturedStderr();
  };
  const auto report = [](const std::string& kernel, const std::string& built_in) {
    return "tandem: kernel '" + kernel + "' on device 0 [^\n]+\n  built in: " + built_in + "\n(  [^\n]+\n)+";
  };
  EXPECT_THAT(
      reports_with("1"),
      testing::MatchesRegex(report("advance", "32-bit ids, distinct pointers") + report("advance", "32-bit ids") +
                            report("in_fours", "group size 4x1x1, 32-bit ids, distinct pointers")));
  EXPECT_EQ(reports_with("0"), "");
}

TEST_P(Commands, TheReportOfAHotKernelNamesItsConstants) {
  reopen_with_report("1");
  constexpr std::size_t count = 1 << 20;
  Word* const data = allocate(count);
  std::string reports;
  test::eventually([&] {
    testing::internal::CaptureStderr();
    for (int round = 0; round < 20; ++round) {
      expect_success(advance(in_order, {data, data, 640}, count));
    }
    reports = testing::internal::GetCapturedStderr();
    return reports.find("global size") != std::string::npos;
  });
  EXPECT_THAT(reports, HasSubstr("built in: global size 1048576x1x1, addend = 640, 32-bit ids\n"));
}

TEST_P(Commands, ATimedQueueReportsTimes) {
  Word* data = allocate(1000);
  const auto timed = job->make_queue({.timed = true});
  const EventPtr event = advance({.queue = timed.get()}, {data, data, 0}, 1000);
  expect_success(event);
  EXPECT_GT(event->timing().submitted(), 0);
  EXPECT_LE(event->timing().submitted(), event->timing().started());
  EXPECT_LE(event->timing().started(), event->timing().ended());
}

TEST_P(Commands, ThreadsSubmitAndWaitAtOnce) {
  std::array<std::jthread, 6> threads;
  for (Word thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::jthread([this, thread] {
      const auto own = job->make_queue({.in_order = true});
      const Placement placement{.queue = own.get()};
      for (Word round = 0; round < 100; ++round) {
        Words host(round % 10 == 0 ? 20'000 : 3, round);
        Word* data = allocate(host.size());
        copy(placement, data, host.data(), host.size());
        advance(placement, {data, data, thread}, host.size());
        copy(placement, host.data(), data, host.size());
        job->release(data);
        job->wait(*own);
        ASSERT_EQ(host.back(), round * 3 + thread);
      }
    });
  }
}

TEST_P(Commands, NeitherSideStallsWhenBothLanesFill) {
  // Each pair puts 64 KiB in the command lane and as much in the reply lane.
  constexpr std::size_t count = 16384;
  constexpr std::size_t pairs = 200;
  const Words input = counting(count * pairs);
  Words output(input.size());
  Word* data = allocate(count);
  for (std::size_t offset = 0; offset < input.size(); offset += count) {
    copy(in_order, data, &input[offset], count);
    copy(in_order, &output[offset], data, count);
  }
  job->wait(*queue);
  EXPECT_TRUE(output == input);
}

TEST_P(Commands, AnyNumberOfNodesMayWaitBehindAGate) {
  const Gate gate = job->gate(in_order);
  for (int node = 0; node < 80'000; ++node) {
    job->marker(in_order);
  }
  job->close_gate(gate);
  expect_success(job->marker(in_order));
}

class LargeWork : public JobTest {};
INSTANTIATE_TEST_SUITE_P(, LargeWork, testing::Values(Route::shared_memory), route_name);

TEST_P(LargeWork, MemoryStaysFlatOverAMillionCommands) {
  const auto submit = [&](int count) {
    for (int node = 0; node < count; ++node) {
      job->marker(in_order);
    }
    job->wait(*queue);
    return mallinfo2().uordblks;
  };
  const std::size_t before = submit(100'000);
  EXPECT_LT(submit(1'000'000), before + (2 << 20));
}

/// The process's own memory, without files and shared mappings.
std::size_t anonymous_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "RssAnon:";) {
  }
  std::size_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

TEST_P(LargeWork, ACopyOfMoreThanFourGibibytesNeedsNoMemoryOfItsOwn) {
  constexpr std::size_t period = 16 << 20;
  constexpr std::size_t bytes = (std::size_t{4} << 30) + period;
  if (job->node().devices(0).memory_bytes() < bytes + (std::size_t{2} << 30)) {
    GTEST_SKIP() << "the machine has too little memory";
  }
  // One small file mapped over and over stands in for the application's array. Only its last part is distinct.
  const support::Descriptor file = support::sealed_memory("array", 2 * period);
  auto array = support::Mapping::reserve(nullptr, bytes);
  for (std::size_t offset = 0; offset < bytes; offset += period) {
    array.share(offset, period, file.get(), offset + period == bytes ? period : 0);
  }
  madvise(array.data(), bytes, MADV_POPULATE_READ);
  constexpr std::size_t count = bytes / sizeof(Word);
  Word* host = reinterpret_cast<Word*>(array.data());
  host[0] = 1;
  host[count - 1] = 2;

  const std::size_t before = anonymous_bytes();
  Word* data = allocate(count);
  const EventPtr upload = copy(in_order, data, host, count);
  EXPECT_FALSE(upload->ended());
  EXPECT_THAT(read(data + count - 1, 1), ElementsAre(2));
  host[0] = host[count - 1] = 0;
  expect_success(copy(in_order, host, data, count));
  EXPECT_EQ(host[0], 1);
  EXPECT_EQ(host[count - 1], 2);
  EXPECT_LT(anonymous_bytes(), before + (32 << 20));
}

}  // namespace
}  // namespace tandem::client
