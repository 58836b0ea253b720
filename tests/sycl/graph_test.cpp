// sycl_ext_oneapi_graph.
#include <filesystem>
#include <fstream>

#include "tests/sycl/graph_fixture.hpp"

namespace tandem::test {
namespace {

using experimental::node_type;
using experimental::queue_state;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

const graph_property::updatable updatable;
const graph_property::assume_buffer_outlives_graph with_buffers;

INSTANTIATE_TEST_SUITE_P(Each, GraphsOnDevice, testing::Range<size_t>(0, sycl::device::get_devices().size()));
INSTANTIATE_TEST_SUITE_P(Default, Graphs, testing::Values(0));

std::vector<node_type> types_in(const Graph& graph) {
  const auto nodes = graph.get_nodes();
  return tabulate(nodes.size(), [&](size_t i) { return nodes[i].get_type(); });
}

auto double_and_add(sycl::buffer<Word>& data, size_t first, size_t count, Word addend) {
  return [=, &data](sycl::handler& group) {
    sycl::accessor part(data, group, sycl::range(count), sycl::id(first));
    group.parallel_for(count, [=](size_t i) { part[i] = part[i] * 2 + addend; });
  };
}

Words content_of(sycl::buffer<Word>& data) {
  const sycl::host_accessor view(data, sycl::read_only);
  return {view.begin(), view.end()};
}

sycl::kernel opencl_kernel(const sycl::queue& queue) {
  const auto source = experimental::create_kernel_bundle_from_source(
      queue.get_context(), experimental::source_language::opencl,
      "kernel void add(global uint* to, uint addend) { to[get_global_id(0)] += addend; }");
  return experimental::build(source).ext_oneapi_get_kernel("add");
}

// ------------------------------------------------------------------------------------------------------------ Running

TEST_P(GraphsOnDevice, ARecordingRunsOnlyWhenReplayedAndEachTime) {
  constexpr size_t count = 5000;
  Word* const data = zeros<Word>(count);
  Word* const copy = zeros<Word>(count);
  Word* const total = zeros<Word>(1);
  Graph graph(queue);
  graph.begin_recording(queue);
  queue.submit(mix(count, data, data, 2, 1));
  queue.copy(data, copy, count);
  queue.fill(copy, Word{100}, 10);
  queue.submit(sum(count, total, copy));
  graph.end_recording();
  EXPECT_EQ(value_at(data), 0);

  const auto executable = graph.finalize();
  for (int replay = 0; replay < 4; ++replay) {
    unordered.ext_oneapi_graph(executable);
  }
  unordered.wait_and_throw();
  EXPECT_THAT(download(data, count), Each(15));
  EXPECT_EQ(value_at(total), 15 * (count - 10) + 1000);
}

TEST_P(GraphsOnDevice, EdgesOrderNodesWhateverTheOrderOfAdding) {
  Word* const data = upload<Word>({1, 0, 0});
  Graph graph(device);
  const auto last = graph.add(sum(2, data, data + 1));
  const auto first = graph.add(add_to(data, 4));
  const auto left = graph.add(mix(1, data + 1, data, 10, 0), {depends_on(first)});
  const auto right = graph.add(mix(1, data + 2, data, 100, 0), {depends_on(first)});
  graph.make_edge(graph.add({depends_on(left, right)}), last);
  EXPECT_THAT(graph.get_root_nodes(), ElementsAre(first));
  EXPECT_THAT(first.get_successors(), ElementsAre(left, right));
  EXPECT_THAT(left.get_predecessors(), ElementsAre(first));
  queue.ext_oneapi_graph(graph.finalize());
  EXPECT_EQ(value_at(data), 550);
}

TEST_P(GraphsOnDevice, AccessorsMakeEdgesAndOrderAReplayAmongOtherCommands) {
  Words values(4, 1);
  {
    sycl::buffer data(values);
    Graph graph(unordered, with_buffers);
    const auto front = graph.add(double_and_add(data, 0, 2, 1));
    const auto back = graph.add(double_and_add(data, 2, 2, 2));
    const auto middle = graph.add(double_and_add(data, 1, 2, 3));
    EXPECT_THAT(graph.get_root_nodes(), ElementsAre(front, back));
    EXPECT_THAT(middle.get_predecessors(), ElementsAre(front, back));
    const auto executable = graph.finalize();
    unordered.ext_oneapi_graph(executable);
    EXPECT_THAT(content_of(data), ElementsAre(3, 9, 11, 4));
    unordered.submit(double_and_add(data, 0, 4, 0));
    unordered.ext_oneapi_graph(executable);
  }
  EXPECT_THAT(values, ElementsAre(13, 77, 95, 18));
}

TEST_P(GraphsOnDevice, HostTasksAndCopiesOfTheProgramsMemoryRunInEachReplay) {
  constexpr size_t count = 40'000;
  Words host(count, 1);
  Word* const data = zeros<Word>(count);
  sycl::buffer<Word> calls{sycl::range(1)};
  sycl::host_accessor(calls, sycl::write_only)[0] = 0;
  Graph graph(queue, with_buffers);
  graph.begin_recording(queue);
  queue.copy(host.data(), data, count);
  queue.submit(mix(count, data, data, 3, 0));
  queue.copy(data, host.data(), count);
  queue.submit([&](sycl::handler& group) {
    const sycl::accessor counter(calls, group, sycl::read_write_host_task);
    group.host_task([&host, counter, call = Word{0}]() mutable {
      counter[0] += ++call;
      std::ranges::for_each(host, [](Word& value) { ++value; });
    });
  });
  queue.submit(double_and_add(calls, 0, 1, 0));
  graph.end_recording();
  const auto executable = graph.finalize();
  for (int replay = 0; replay < 3; ++replay) {
    unordered.ext_oneapi_graph(executable);
  }
  unordered.wait_and_throw();
  EXPECT_THAT(host, Each(40));
  EXPECT_THAT(content_of(calls), ElementsAre(22));
}

TEST_P(GraphsOnDevice, AGraphOwnsWhatItAllocates) {
  constexpr size_t count = 300'000;
  Word* const data = zeros<Word>(count);
  Graph graph(queue);
  graph.begin_recording(queue);
  auto* const first = static_cast<Word*>(experimental::async_malloc(queue, sycl::usm::alloc::device, 4 * count));
  Word* const second = extension::temporary<Word>(graph, count);
  queue.submit(mix(count, first, data, 1, 1));
  queue.submit(mix(count, second, first, 2, 0));
  experimental::async_free(queue, first);
  queue.submit(mix(count, data, second, 1, 3));
  graph.end_recording();
  {
    const auto executable = graph.finalize();
    EXPECT_EQ(executable.get_required_mem_size(), 8 * count);
    EXPECT_REFUSED(graph.finalize(), "one executable graph");
    EXPECT_REFUSED(Graph(queue).add([&](sycl::handler& group) { group.ext_oneapi_graph(executable); }), "sub-graph");
    queue.ext_oneapi_graph(executable);
    queue.ext_oneapi_graph(executable);
  }
  queue.ext_oneapi_graph(graph.finalize());
  graph = Graph(queue);
  EXPECT_THAT(download(data, count), Each(35));
  EXPECT_EQ(sycl::get_pointer_type(second, queue.get_context()), sycl::usm::alloc::unknown);
}

TEST_P(GraphsOnDevice, AKernelFollowsStoredPointersToATemporary) {
  Word* const result = zeros<Word>(1);
  Word** const table = zeros<Word*>(1);
  Graph graph(queue);
  Word* const hidden = extension::temporary<Word>(graph, 1);
  graph.begin_recording(queue);
  queue.fill(static_cast<void*>(table), hidden, 1);
  queue.submit(mix(1, hidden, result, 1, 7));
  queue.single_task([=] { *result = **table; });
  graph.end_recording();
  const auto executable = graph.finalize();
  queue.ext_oneapi_graph(executable);
  queue.ext_oneapi_graph(executable);
  EXPECT_EQ(value_at(result), 14);
}

TEST_P(Graphs, OneGraphSpansAllDevices) {
  Word* const data = zeros<Word>(1000);
  std::vector<sycl::queue> queues;
  for (const sycl::device& member : sycl::device::get_devices()) {
    queues.emplace_back(member);
  }
  Graph graph(queue);
  graph.begin_recording(queues.front());
  sycl::event previous;
  // Depending on a recorded event draws the other queues in.
  for (sycl::queue& each : queues) {
    previous = each.parallel_for(1000, previous, Mix{data, data, 2, 1});
    EXPECT_EQ(each.ext_oneapi_get_graph(), graph);
  }
  graph.end_recording();
  EXPECT_EQ(queues.back().ext_oneapi_get_state(), queue_state::executing);
  graph.add(
      [&](sycl::handler& group) {
        extension::run_on(group, queues.back().get_device());
        mix(1000, data, data, 2, 1)(group);
      },
      depends_on(experimental::node::get_node_from_event(previous)));
  queue.ext_oneapi_graph(graph.finalize());
  EXPECT_THAT(download(data, 1000), Each((2U << queues.size()) - 1));

  if (queues.size() > 2) {
    EXPECT_REFUSED(Graph(queues[1]).begin_recording(queues[2]), "context or device");
    EXPECT_REFUSED(queues[2].ext_oneapi_graph(Graph(queues[1]).finalize()), "another context or device");
  }
}

TEST_P(Graphs, ASubGraphRunsInPlaceAndStillByItself) {
  Word* const data = upload<Word>({1});
  int calls = 0;
  const auto inner = sequence(queue, mix(1, data, data, 2, 0), [&](sycl::handler& group) {
                       group.host_task([&] { ++calls; });
                     }).finalize();
  const auto nested = [&](sycl::handler& group) { group.ext_oneapi_graph(inner); };
  const auto nothing = [&](sycl::handler& group) { group.ext_oneapi_graph(Graph(queue).finalize()); };
  queue.ext_oneapi_graph(sequence(queue, nested, nothing, add_to(data, 1), nested).finalize());
  queue.ext_oneapi_graph(inner);
  queue.submit(nothing);
  EXPECT_EQ(value_at(data), 12);
  EXPECT_EQ(calls, 3);
}

TEST_P(Graphs, ThousandsOfReplaysKeepTheirOrderAndOutliveTheirGraph) {
  Word* const data = zeros<Word>(1);
  Word expected = 0;
  {
    const auto executable = sequence(queue, mix(1, data, data, 3, 1), add_to(data, 5)).finalize();
    for (int replay = 0; replay < 10'000; ++replay) {
      unordered.ext_oneapi_graph(executable);
      expected = expected * 3 + 6;
    }
  }
  unordered.wait_and_throw();
  EXPECT_EQ(value_at(data), expected);
}

TEST_P(Graphs, AFillOfAnAccessorWithGapsIsRecorded) {
  Words values(6);
  {
    sycl::buffer data(values.data(), sycl::range(2, 3));
    queue.ext_oneapi_graph(sequence(queue, [&](sycl::handler& group) {
                             group.fill(sycl::accessor(data, group, sycl::range(2, 1), sycl::id(0, 1)), 9);
                           }).finalize());
  }
  EXPECT_THAT(values, ElementsAre(0, 9, 0, 0, 9, 0));
}

TEST_P(Graphs, ProfilingCoversTheWholeReplay) {
  using namespace sycl::info::event_profiling;
  sycl::queue timed(device, sycl::property::queue::enable_profiling());
  Word* const data = zeros<Word>(1);
  const auto pause = [](sycl::handler& group) {
    group.host_task([] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
  };
  for (const auto& [graph, least] : {std::pair(sequence(queue, add_to(data, 1)), 1),
                                     std::pair(sequence(queue, pause, add_to(data, 1)), 2'000'000)}) {
    const sycl::event replay = timed.ext_oneapi_graph(graph.finalize(graph_property::enable_profiling()));
    EXPECT_LE(replay.get_profiling_info<command_submit>(), replay.get_profiling_info<command_start>());
    EXPECT_LE(replay.get_profiling_info<command_start>() + least, replay.get_profiling_info<command_end>());
    EXPECT_REFUSED(timed.ext_oneapi_graph(graph.finalize()).get_profiling_info<command_end>(), "enable_profiling");
  }
}

// ----------------------------------------------------------------------------------------------------------- Updating

TEST_P(Graphs, AnUpdateChangesOnlyLaterSubmissions) {
  Word* const first = zeros<Word>(4);
  Word* const second = zeros<Word>(4);
  Graph graph(queue);
  experimental::dynamic_parameter target(graph, first);
  experimental::dynamic_parameter addend(graph, Word{1});
  auto node = graph.add([&](sycl::handler& group) {
    group.set_args(target, addend);
    group.parallel_for(4, opencl_kernel(queue));
  });
  auto executable = graph.finalize(updatable);

  Hold hold(queue);
  queue.ext_oneapi_graph(executable);
  target.update(second);
  addend.update(10);
  queue.ext_oneapi_graph(executable);
  executable.update(node);
  queue.ext_oneapi_graph(executable);
  node.update_nd_range(sycl::nd_range<1>(2, 2));
  executable.update(node);
  queue.ext_oneapi_graph(executable);
  hold.open();
  EXPECT_THAT(download(first, 4), Each(2));
  EXPECT_THAT(download(second, 4), ElementsAre(20, 20, 10, 10));

  EXPECT_REFUSED(node.update_range(sycl::range(2, 2)), "2 dimensions");
  EXPECT_REFUSED(node.update_nd_range(sycl::nd_range<1>(3, 2)), "does not divide", sycl::errc::nd_range);
  EXPECT_REFUSED(graph.add().update_range(sycl::range(1)), "only a kernel");
  EXPECT_REFUSED(executable.update(graph.add()), "not part of");
  EXPECT_REFUSED(graph.finalize().update(node), "updatable");
  EXPECT_REFUSED(queue.submit([&](sycl::handler& group) { group.set_arg(0, target); }), "only for the nodes");
  EXPECT_REFUSED(graph.add([&](sycl::handler& group) { group.set_arg(0, target); }), "only a kernel");
}

TEST_P(Graphs, ACppKernelTakesDynamicParametersByTheirValues) {
  Word* const data = upload<Word>({1, 2, 3});
  Graph graph(queue);
  experimental::dynamic_parameter<Word*> target(data + 1);
  experimental::dynamic_parameter<Word> addend(77);
  const auto with_parameters = [&](Word factor) {
    return [&, factor](sycl::handler& group) {
      group.set_args(target, addend);
      mix(1, data + 1, data, factor, 77)(group);
    };
  };
  const auto node = graph.add(with_parameters(2));
  EXPECT_REFUSED(graph.add(with_parameters(77)), "argument 1 occurs 2 times", sycl::errc::kernel_argument);
  auto executable = graph.finalize(updatable);
  queue.ext_oneapi_graph(executable);
  target.update(data + 2);
  addend.update(5);
  executable.update(node);
  queue.ext_oneapi_graph(executable);
  EXPECT_THAT(download(data, 3), ElementsAre(1, 79, 7));
}

TEST_P(Graphs, ADynamicAccessorMovesToAnotherBuffer) {
  Words first{1};
  Words second{2};
  {
    sycl::buffer before(first);
    sycl::buffer after(second);
    const sycl::accessor placeholder(before);
    Graph graph(queue, with_buffers);
    experimental::dynamic_parameter parameter(graph, placeholder);
    graph.add([&](sycl::handler& group) {
      group.require(parameter);
      group.set_arg(0, parameter);
      group.single_task([=] { placeholder[0] *= 10; });
    });
    graph.add([&](sycl::handler& group) {
      group.set_args(parameter, Word{3});
      group.single_task(opencl_kernel(queue));
    });
    auto executable = graph.finalize(updatable);
    queue.ext_oneapi_graph(executable);
    parameter.update(sycl::accessor(after));
    executable.update(graph.get_nodes());
    queue.ext_oneapi_graph(executable);
  }
  EXPECT_EQ(first[0], 13);
  EXPECT_EQ(second[0], 23);
}

TEST_P(Graphs, ADynamicCommandGroupSwitchesKernels) {
  Word* const data = upload<Word>({1, 2, 3});
  Graph graph(queue);
  experimental::dynamic_command_group choice(graph, {add_to(data + 1, 10), sum(2, data, data + 1)});
  const auto node = graph.add(choice);
  auto executable = graph.finalize(updatable);
  queue.ext_oneapi_graph(executable);
  choice.set_active_index(1);
  executable.update(node);
  queue.ext_oneapi_graph(executable);
  EXPECT_EQ(choice.get_active_index(), 1);
  EXPECT_THAT(download(data, 3), ElementsAre(15, 12, 3));

  EXPECT_REFUSED(choice.set_active_index(2), "no command group 2");
  EXPECT_REFUSED(Graph(queue).add(choice), "another graph");
  EXPECT_REFUSED(experimental::dynamic_command_group(graph, {}), "at least one");
  EXPECT_REFUSED(experimental::dynamic_command_group(graph, {[&](sycl::handler& group) { group.memset(data, 0, 4); }}),
                 "only kernels");
}

TEST_P(Graphs, AWholeGraphUpdateTakesArgumentsAndRanges) {
  Word* const data = zeros<Word>(300);
  Word* const total = zeros<Word>(1);
  const auto recording = [&](size_t count, Word addend) {
    return sequence(queue, mix(count, data, data, 1, addend), sum(count, total, data));
  };
  auto executable = recording(10, 1).finalize(updatable);
  queue.ext_oneapi_graph(executable);
  executable.update(recording(300, 2));
  EXPECT_EQ(value_at(total), 10);
  queue.ext_oneapi_graph(executable);
  EXPECT_EQ(value_at(total), 610);

  EXPECT_REFUSED(executable.update(sequence(queue, add_to(data, 1))), "has 1 nodes");
  Graph unjoined(queue);
  unjoined.add(add_to(data, 1));
  unjoined.add(add_to(total, 1));
  EXPECT_REFUSED(executable.update(unjoined), "type or edges");
  EXPECT_REFUSED(executable.update(Graph(sycl::context(device), device)), "another context");
  EXPECT_REFUSED(recording(1, 1).get_nodes()[1].update_range(sycl::range(2)), "whole-graph",
                 sycl::errc::feature_not_supported);
}

// ------------------------------------------------------------------------------------------------ Queries and mistakes

TEST_P(Graphs, NodesKnowTheirTypesAndArePrinted) {
  Word* const data = zeros<Word>(2);
  Graph graph(queue);
  EXPECT_TRUE(graph.empty() && device.has(sycl::aspect::ext_oneapi_graph));
  graph.begin_recording(queue);
  queue.submit(add_to(data, 1));
  queue.memcpy(data, data + 1, 4);
  queue.memset(data, 0, 4);
  queue.fill(data, char{1}, 4);
  queue.prefetch(data, 4);
  queue.mem_advise(data, 4, 0);
  queue.submit([](sycl::handler& group) { group.host_task([] {}); });
  queue.ext_oneapi_graph(Graph(queue).finalize());
  queue.submit([](sycl::handler&) {});
  graph.end_recording(queue);
  EXPECT_THAT(types_in(graph), ElementsAre(node_type::kernel, node_type::memcpy, node_type::memset, node_type::memfill,
                                           node_type::prefetch, node_type::memadvise, node_type::host_task,
                                           node_type::subgraph, node_type::empty));

  const auto path = std::filesystem::path(testing::TempDir()) / ("graph " + std::to_string(getpid()) + ".dot");
  graph.print_graph(path.string(), true);
  const std::string text = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  std::filesystem::remove(path);
  EXPECT_THAT(text, testing::AllOf(testing::StartsWith("digraph"), HasSubstr("Mix"), HasSubstr("\\nrange 1\\n"),
                                   HasSubstr("\"6: host_task\""), HasSubstr("n7 -> n8;")));
  EXPECT_REFUSED(graph.print_graph("graph.png"), ".dot");
  EXPECT_REFUSED(graph.print_graph((path / "absent.dot").string()), "cannot write");
}

TEST_P(Graphs, MistakesInBuildingAreRefused) {
  Graph graph(queue);
  const auto first = graph.add();
  const auto last = graph.add(depends_on(graph.add(depends_on(first))));
  EXPECT_REFUSED(graph.make_edge(first, first), "itself");
  EXPECT_REFUSED(graph.make_edge(last, first), "cycle");
  EXPECT_REFUSED(graph.make_edge(first, Graph(queue).add()), "another graph");
  EXPECT_REFUSED(Graph(queue).add(depends_on(first)), "another graph");
  sycl::buffer<Word> data{sycl::range(1)};
  EXPECT_REFUSED(graph.add(double_and_add(data, 0, 1, 0)), "assume_buffer_outlives_graph");
  EXPECT_REFUSED(graph.add([&](sycl::handler& group) { experimental::async_free(group, zeros<Word>(1)); }), "not own");
  EXPECT_EQ(graph.get_nodes().size(), 3);

  Graph unchecked(queue, graph_property::no_cycle_check());
  const auto one = unchecked.add();
  unchecked.make_edge(unchecked.add(depends_on(one)), one);
  EXPECT_REFUSED(unchecked.finalize(), "cycle");
}

TEST_P(Graphs, MistakesInRecordingAreRefused) {
  const auto after = [](const sycl::event& earlier) {
    return [=](sycl::handler& group) { group.depends_on(earlier); };
  };
  const sycl::event real = queue.submit(after({}));
  Graph graph(queue);
  graph.begin_recording(queue);
  const sycl::event recorded = queue.submit(after({}));
  EXPECT_REFUSED(graph.begin_recording(queue), "already");
  EXPECT_REFUSED(Graph(queue).end_recording(queue), "another graph");
  EXPECT_REFUSED(graph.add(), "while a queue records");
  EXPECT_REFUSED(queue.wait(), "while it records");
  EXPECT_REFUSED(recorded.wait(), "stands for a node");
  EXPECT_REFUSED(recorded.get_info<sycl::info::event::command_execution_status>(), "stands for a node");
  EXPECT_REFUSED(queue.submit(after(real)), "not recorded");
  EXPECT_REFUSED(experimental::node::get_node_from_event(real), "recording");
  graph.end_recording();
  EXPECT_REFUSED(queue.submit(after(recorded)), "no longer recording");
  EXPECT_REFUSED(queue.ext_oneapi_get_graph(), "not recording");
  EXPECT_REFUSED(Graph(sycl::context(device), device).begin_recording(queue), "context or device");

  Graph(queue).begin_recording(queue);
  EXPECT_EQ(queue.ext_oneapi_get_state(), queue_state::executing);
  queue.submit(after({})).wait();
}

TEST_P(Graphs, SizeIsLimitedBeforeSubGraphsCanExplode) {
  Graph graph(queue);
  const auto doubled = [&] {
    const auto half = [inner = graph.finalize()](sycl::handler& group) { group.ext_oneapi_graph(inner); };
    graph = sequence(queue, half, half);
  };
  EXPECT_REFUSED(for (;;) doubled(), "at most 65536 nodes");
}

TEST_P(Graphs, MemoryThatHasGoneFailsTheReplay) {
  Word* const kept = zeros<Word>(1);
  Word* const later = zeros<Word>(1);
  Word* const freed = sycl::malloc_device<Word>(1, queue);
  const auto executable = sequence(queue, add_to(kept, 1), mix(1, freed, kept, 1, 0), add_to(later, 1)).finalize();
  queue.ext_oneapi_graph(executable);
  sycl::free(freed, queue);
  queue.wait_and_throw();
  EXPECT_REFUSED(queue.ext_oneapi_graph(executable).wait_and_throw(), ", step 2 of its graph, kernel ");
  EXPECT_EQ(value_at(kept), 2);
  EXPECT_REFUSED(value_at(later), "spoiled", sycl::errc::runtime);

  auto data = std::make_unique<sycl::buffer<Word>>(1);
  const auto stale = sequence(queue, double_and_add(*data, 0, 1, 0)).finalize();
  data.reset();
  EXPECT_REFUSED(queue.ext_oneapi_graph(stale), "has been destroyed");
}

TEST_P(Graphs, AFailureBeforeOrInsideAGraphStopsWhatFollows) {
  Word* const data = zeros<Word>(1);
  const auto failing = [](sycl::handler& group) { group.host_task([] { throw std::out_of_range("mine"); }); };
  queue.ext_oneapi_graph(sequence(queue, failing, add_to(data, 1)).finalize());
  EXPECT_THROW(queue.wait_and_throw(), std::out_of_range);
  EXPECT_REFUSED(value_at(data), "spoiled", sycl::errc::runtime);

  queue.fill(data, Word{0}, 1);
  const auto executable = sequence(queue, add_to(data, 1)).finalize();
  queue.ext_oneapi_graph(executable, queue.submit(failing));
  EXPECT_THROW(queue.wait_and_throw(), std::out_of_range);
  queue.fill(data, Word{5}, 1);
  queue.ext_oneapi_graph(executable);
  EXPECT_EQ(value_at(data), 6);
}

}  // namespace
}  // namespace tandem::test
