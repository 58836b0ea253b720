#include <algorithm>
#include <future>
#include <random>
#include <thread>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

cl_int status(const cl::Event& event) { return event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(); }

TEST_P(OnDevice, AUserEventHoldsBackOnlyWhatFollowsIt) {
  const cl::CommandQueue unordered(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const cl::Buffer held = upload({1});
  cl::UserEvent start(context);
  const cl::Event waiting = add(unordered, held, 1, {start});
  add(unordered, upload({1}), 1).wait();
  EXPECT_EQ(status(waiting), CL_SUBMITTED);
  start.setStatus(CL_COMPLETE);
  EXPECT_EQ(status(start), CL_COMPLETE);
  EXPECT_STATUS(CL_INVALID_OPERATION, start.setStatus(CL_COMPLETE));
  while (status(waiting) > CL_COMPLETE) {
    std::this_thread::yield();
  }
  EXPECT_EQ(download(held), Words{2});
}

TEST_P(OnDevice, AFailedUserEventEndsItsDependants) {
  cl::UserEvent start(context);
  const cl::Event dependant = add(queue, upload({1}), 1, {start});
  std::promise<cl_int> seen;
  cl::Event(dependant).setCallback(
      CL_COMPLETE, [](cl_event, cl_int end, void* data) { static_cast<std::promise<cl_int>*>(data)->set_value(end); },
      &seen);
  start.setStatus(-1234);
  EXPECT_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, dependant.wait());
  EXPECT_EQ(status(start), -1234);
  EXPECT_LT(seen.get_future().get(), 0);
  EXPECT_STATUS(CL_SUCCESS, queue.finish());
}

TEST_P(OnDevice, AUserEventThatIsDroppedUnsetDoesNotHangTheQueue) {
  const cl::Event dependant = add(queue, upload({1}), 1, {cl::UserEvent(context)});
  queue.finish();
  EXPECT_LT(status(dependant), 0);
}

TEST_P(OnDevice, AFailureInTheServerReachesTheListener) {
  std::string message;
  const cl::Context watched(
      device, nullptr,
      [](const char* text, const void*, std::size_t, void* data) { *static_cast<std::string*>(data) = text; },
      &message);
  const cl::CommandQueue own(watched, device);
  cl::Kernel kernel(cl::Program(watched, add_source, true), "add");
  kernel.setArg(0, cl::Buffer(watched, 0, 4));
  kernel.setArg(1, 1);
  own.enqueueNDRangeKernel(kernel, cl::NullRange, 1);
  EXPECT_STATUS(CL_OUT_OF_RESOURCES, own.finish());
  EXPECT_THAT(message, testing::HasSubstr("argument 0 'x'"));
}

TEST_P(OnDevice, MarkersAndBarriersOrderARandomOutOfOrderQueue) {
  const cl::CommandQueue unordered(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  std::mt19937 random(2);
  for (int round = 0; round < 30; ++round) {
    // The first command is held, and the model says which others have to wait for it.
    cl::UserEvent start(context);
    std::vector<std::pair<cl::Event, bool>> commands{{add(unordered, upload({0}), 1, {start}), true}};
    bool barred = false;
    for (int step = 0; step < 6; ++step) {
      const auto [earlier, earlier_held] = commands[random() % commands.size()];
      const std::vector<cl::Event> after = random() % 4 != 0 ? std::vector{earlier} : std::vector<cl::Event>();
      const bool held = barred || after.empty() || earlier_held;
      cl::Event event;
      if (random() % 3 == 0) {
        commands.emplace_back(add(unordered, upload({0}), 1), barred);
        continue;
      }
      if (random() % 4 == 0) {
        unordered.enqueueBarrierWithWaitList(&after, &event);
        barred = held;
      } else {
        unordered.enqueueMarkerWithWaitList(&after, &event);
      }
      commands.emplace_back(event, held);
    }
    for (const auto& [event, held] : commands) {
      if (!held) {
        event.wait();
      }
    }
    add(queue, upload({0}), 1).wait();
    for (const auto& [event, held] : commands) {
      EXPECT_EQ(status(event), held ? CL_SUBMITTED : CL_COMPLETE);
    }
    start.setStatus(CL_COMPLETE);
    unordered.finish();
  }
}

TEST_P(OnDevice, ProfilingTimesFollowTheQueuesOrder) {
  const cl::CommandQueue timed(context, device, CL_QUEUE_PROFILING_ENABLE);
  Words words(100'000);
  const cl::Buffer buffer = upload(words);
  std::vector<cl::Event> events(4);
  timed.enqueueWriteBuffer(buffer, CL_FALSE, 0, bytes_of(words), words.data(), nullptr, events.data());
  events[1] = add(timed, buffer, 1);
  timed.enqueueMarkerWithWaitList(nullptr, &events[2]);
  timed.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes_of(words), words.data(), nullptr, &events[3]);
  cl_ulong previous_end = 1;
  for (const cl::Event& event : events) {
    const cl_ulong start = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
    EXPECT_LE(event.getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>(), start);
    EXPECT_LE(previous_end, start);
    previous_end = event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
    EXPECT_LE(start, previous_end);
  }
  EXPECT_STATUS(CL_PROFILING_INFO_NOT_AVAILABLE, add(queue, buffer, 1).getProfilingInfo<CL_PROFILING_COMMAND_END>());
}

TEST_P(OnDevice, ThreadsShareAQueueAProgramAndABuffer) {
  const cl::Program program = build(add_source);
  const cl::Buffer total = upload(Words(16));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 100; ++round) {
        cl::Kernel kernel(program, "add");
        kernel.setArg(0, total);
        kernel.setArg(1, 1);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, 16);
        EXPECT_EQ(download(upload(counting(8, round))), counting(8, round));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(download(total), Words(16, 400));
}

}  // namespace
}  // namespace tandem::test
