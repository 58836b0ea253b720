// Commands that the server chains and fuses must still look to the program as if each ran alone.
#include <latch>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

constexpr std::size_t items = std::size_t{1} << 22;
constexpr std::size_t stages = 6;

TEST_P(OnDevice, EachCommandOfAChainKeepsItsEventCallbackAndTimes) {
  const cl::CommandQueue timed(context, device, CL_QUEUE_PROFILING_ENABLE);
  const cl::Buffer data = upload(Words(items));
  // Code for the fused kernel arrives while the rounds go on.
  constexpr cl_uint rounds = 12;
  for (cl_uint round = 0; round < rounds; ++round) {
    // Holding the first command back lets the server see them all before it starts.
    cl::UserEvent start(context);
    std::vector<cl::Event> events{add(timed, data, 1, {start})};
    while (events.size() < stages) {
      events.push_back(add(timed, data, 1));
    }
    // Shared with the callbacks, which may still be inside it when the wait returns.
    const auto called = std::make_shared<std::latch>(stages);
    for (cl::Event& event : events) {
      const auto count_down = [](cl_event, cl_int status, void* share) {
        EXPECT_EQ(status, CL_COMPLETE);
        const std::unique_ptr<std::shared_ptr<std::latch>> latch(static_cast<std::shared_ptr<std::latch>*>(share));
        (*latch)->count_down();
      };
      event.setCallback(CL_COMPLETE, count_down, new std::shared_ptr(called));
    }
    // It follows the middle of the chain, from another queue, and so sees at least that much.
    cl_uint last_word = 0;
    const std::vector<cl::Event> middle{events[2]};
    cl::Event read;
    queue.enqueueReadBuffer(data, CL_FALSE, (items - 1) * sizeof last_word, sizeof last_word, &last_word, &middle,
                            &read);
    start.setStatus(CL_COMPLETE);
    read.wait();
    EXPECT_GE(last_word, round * stages + 3);
    called->wait();

    cl_ulong previous_end = 1;
    for (const cl::Event& event : events) {
      const cl_ulong began = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
      EXPECT_LE(event.getProfilingInfo<CL_PROFILING_COMMAND_SUBMIT>(), began);
      EXPECT_LE(previous_end, began);
      previous_end = event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
      EXPECT_LT(began, previous_end);
    }
  }
  EXPECT_TRUE(download(data) == Words(items, rounds * stages));
}

TEST_P(OnDevice, AUserEventInTheMiddleOfAChainHoldsBackOnlyTheRest) {
  const cl::Buffer data = upload(Words(items));
  cl::UserEvent start(context);
  cl::UserEvent go_on(context);
  add(queue, data, 1, {start});
  const cl::Event before = add(queue, data, 2);
  const cl::Event held = add(queue, data, 4, {go_on});
  add(queue, data, 8);
  start.setStatus(CL_COMPLETE);
  before.wait();
  cl_uint word = 0;
  cl::CommandQueue(context, device).enqueueReadBuffer(data, CL_TRUE, 0, sizeof word, &word);
  EXPECT_EQ(word, 3);
  EXPECT_EQ(held.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(), CL_SUBMITTED);
  go_on.setStatus(CL_COMPLETE);
  EXPECT_TRUE(download(data) == Words(items, 15));
}

}  // namespace
}  // namespace tandem::test
