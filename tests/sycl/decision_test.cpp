// While and if nodes, and launches that take their size from memory.
#include <thread>

#include "tests/sycl/graph_fixture.hpp"

namespace tandem::test {
namespace {

using testing::ElementsAre;

auto add_one_to_first(const Word* count, size_t most, Word* data) {
  return [=](sycl::handler& group) {
    extension::size_from(group, count);
    mix(most, data, data, 1, 1)(group);
  };
}

TEST_P(GraphsOnDevice, ALoopTestsItsConditionBeforeEachRound) {
  Word* const rounds = zeros<Word>(1);
  Word* const data = zeros<Word>(1);
  const auto executable =
      sequence(queue, run_while(rounds, sequence(queue, mix(1, data, data, 2, 1), count_down(rounds))),
               add_to(data, 100))
          .finalize();
  queue.ext_oneapi_graph(executable);
  EXPECT_EQ(value_at(data), 100);
  queue.fill(rounds, Word{3}, 1);
  queue.ext_oneapi_graph(executable);
  EXPECT_EQ(value_at(data), 907);
}

TEST_P(GraphsOnDevice, LoopsAndBranchesNest) {
  // Finds the steps from 27 to 1 in Collatz's sequence, halving in an inner loop.
  struct State {
    std::uint64_t number;
    bool goes_on;
    std::int16_t is_even;
    Word steps;
  };
  State* const state = upload<State>({{27, true, 0, 0}});
  const auto step = [=](bool halves) {
    return [=](sycl::handler& group) {
      group.single_task([=] {
        const std::uint64_t next = halves ? state->number / 2 : state->number * 3 + 1;
        *state = {next, next != 1, static_cast<std::int16_t>(next % 2 == 0 ? 256 : 0), state->steps + 1};
      });
    };
  };
  const Graph halving = sequence(
      queue, [&](sycl::handler& group) { extension::run_while(group, &state->is_even, sequence(queue, step(true))); });
  const Graph round = sequence(queue, [&](sycl::handler& group) {
    extension::run_if(group, &state->is_even, halving, sequence(queue, step(false)));
  });
  queue.ext_oneapi_graph(
      sequence(queue, [&](sycl::handler& group) { extension::run_while(group, &state->goes_on, round); }).finalize());
  EXPECT_EQ(value_at(&state->steps), 111);
}

TEST_P(GraphsOnDevice, ALaunchTakesTheSizeThatAKernelComputed) {
  Word* const size = zeros<Word>(1);
  Word* const data = zeros<Word>(6);
  const auto executable = sequence(queue, add_one_to_first(size, 6, data), add_to(size, 2)).finalize();
  for (int replay = 0; replay < 4; ++replay) {
    queue.ext_oneapi_graph(executable);
  }
  EXPECT_THAT(download(data, 6), ElementsAre(3, 3, 2, 2, 1, 1));
  EXPECT_REFUSED(queue.ext_oneapi_graph(executable).wait_and_throw(), "is 8, but its range allows at most 6",
                 sycl::errc::nd_range);
  EXPECT_REFUSED(value_at(data), "spoiled", sycl::errc::runtime);
}

TEST_P(GraphsOnDevice, ComputedSizesAreRoundedUpToGroups) {
  const size_t* const rows = upload<size_t>({3});
  const auto* const columns = upload<std::uint8_t>({5});
  Word* const seen = zeros<Word>(2);
  queue.ext_oneapi_graph(sequence(queue, [&](sycl::handler& group) {
                           extension::size_from(group, rows, columns);
                           group.parallel_for(sycl::nd_range<2>({64, 64}, {2, 4}), [=](sycl::nd_item<2> item) {
                             if (item.get_global_linear_id() == 0) {
                               seen[0] = item.get_global_range(0);
                               seen[1] = item.get_global_range(1);
                             }
                           });
                         }).finalize());
  EXPECT_THAT(download(seen, 2), ElementsAre(4, 8));
}

TEST_P(GraphsOnDevice, AnEndlessLoopLetsOtherCommandsRunAndCanBeCancelled) {
  Word* const always = upload<Word>({1});
  Word* const rounds = zeros<Word>(2);
  Word* const after = zeros<Word>(1);
  const Graph counting = sequence(queue, add_to(rounds, 1), add_to(rounds + 1, 1));
  for (const Graph& body : {counting, Graph(queue)}) {
    const auto executable = sequence(queue, run_while(always, body), add_to(after, 1)).finalize();
    unordered.ext_oneapi_graph(executable);
    const sycl::event second = unordered.ext_oneapi_graph(executable);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_EQ(value_at(upload<Word>({7})), 7);
    EXPECT_NE(second.get_info<sycl::info::event::command_execution_status>(),
              sycl::info::event_command_status::complete);
    extension::cancel_loops(executable);
    unordered.wait_and_throw();
  }
  EXPECT_EQ(value_at(rounds), value_at(rounds + 1));
  EXPECT_EQ(value_at(after), 4);
}

TEST_P(Graphs, CancellingLeavesLaterSubmissionsAlone) {
  Word* const rounds = zeros<Word>(1);
  const auto executable = sequence(queue, run_while(rounds, sequence(queue, count_down(rounds)))).finalize();
  extension::cancel_loops(executable);
  queue.ext_oneapi_graph(executable);
  extension::cancel_loops(executable);
  queue.fill(rounds, Word{5000}, 1);
  queue.ext_oneapi_graph(executable);
  EXPECT_EQ(value_at(rounds), 0);
}

TEST_P(Graphs, AFailureEndsALoopAndSpoilsAllThatItWrites) {
  Word* const size = upload<Word>({1});
  Word* const data = zeros<Word>(3);
  Word* const untouched = zeros<Word>(1);
  const Graph body = sequence(queue, mix(1, size, size, 1, 1), add_one_to_first(size, 3, data));
  const Graph graph = sequence(queue, run_while(size, body));
  EXPECT_REFUSED(queue.ext_oneapi_graph(graph.finalize()).wait_and_throw(), "is 4", sycl::errc::nd_range);
  EXPECT_REFUSED(value_at(size), "spoiled", sycl::errc::runtime);

  // A spoiled condition decides nothing.
  const Graph branch = sequence(
      queue, [&](sycl::handler& group) { extension::run_if(group, size, sequence(queue, add_to(untouched, 1))); });
  EXPECT_REFUSED(queue.ext_oneapi_graph(branch.finalize()).wait_and_throw(), "spoiled", sycl::errc::runtime);
  EXPECT_REFUSED(value_at(untouched), "spoiled", sycl::errc::runtime);
}

TEST_P(Graphs, DecisionsThatTheServerCouldNotTakeAreRefused) {
  constexpr auto unsupported = sycl::errc::feature_not_supported;
  Word* const data = zeros<Word>(1);
  Word on_host = 0;
  Graph graph(queue);
  EXPECT_REFUSED(graph.add(run_while(&on_host, Graph(queue))), "a condition");
  EXPECT_REFUSED(graph.add(add_one_to_first(&on_host, 1, data)), "a kernel's size");
  EXPECT_REFUSED(
      graph.add(run_while(data, sequence(queue, [&](sycl::handler& group) { group.copy(data, &on_host, 1); }))),
      "without the client", unsupported);
  EXPECT_REFUSED(graph.add([&](sycl::handler& group) {
    extension::size_from(group, data);
    sum(1, data, data)(group);
  }),
                 "reductions", unsupported);
  EXPECT_REFUSED(graph.add([&](sycl::handler& group) {
    extension::size_from(group, data, data);
    add_to(data, 1)(group);
  }),
                 "2 sizes");
  EXPECT_REFUSED(queue.submit(run_while(data, graph)), "only for the nodes");
  EXPECT_REFUSED(queue.submit(add_one_to_first(data, 1, data)), "only for the nodes");

  for (int depth = 0; depth < 8; ++depth) {
    graph = sequence(queue, run_while(data, graph));
  }
  queue.ext_oneapi_graph(graph.finalize()).wait_and_throw();
  EXPECT_REFUSED(sequence(queue, run_while(data, graph)), "at most 8 deep");
}

}  // namespace
}  // namespace tandem::test
