// Recorded graphs as commands.proto describes them, where the SYCL library would never go. tests/sycl has the rest.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "tests/executor/rig.hpp"
#include "wire/graph_limits.hpp"

namespace tandem::daemon {
namespace {

using testing::HasSubstr;

v1::Graph in_turn(const std::vector<Step>& steps) {
  v1::Graph graph;
  for (const Step& step : steps) {
    v1::GraphNode& node = *graph.add_nodes() = step.node;
    node.set_id(graph.nodes_size());
    if (node.id() > 1) {
      node.add_after(node.id() - 1);
    }
  }
  return graph;
}

/// Defines graph 1, with a slot of one allocation for each size.
void define(Rig& rig, v1::Graph content, const std::vector<std::uint64_t>& slot_sizes = {}) {
  v1::Command command;
  command.mutable_define_graph()->set_graph(1);
  *command.mutable_define_graph()->mutable_content() = std::move(content);
  for (const std::uint64_t bytes : slot_sizes) {
    command.mutable_define_graph()->add_slots()->add_allocations()->set_bytes(bytes);
  }
  rig.send(command);
}

Step replay(std::uint32_t slot = 0) {
  Step step;
  step.node.mutable_replay()->set_graph(1);
  step.node.mutable_replay()->set_slot(slot);
  return step;
}

Step loop(std::uint64_t condition, std::uint64_t bytes, v1::Graph body = {}) {
  Step step;
  step.node.mutable_loop()->mutable_condition()->set_address(condition);
  step.node.mutable_loop()->mutable_condition()->set_bytes(bytes);
  *step.node.mutable_loop()->mutable_body() = std::move(body);
  return step;
}

Step sized(std::uint64_t kernel, const std::vector<std::uint64_t>& global_size) {
  Step step = Step::launch(kernel, {}, global_size);
  step.node.mutable_kernel()->add_size_from()->set_bytes(4);
  return step;
}

TEST(RecordedGraphs, AReplayOutlivesItsProgramItsGraphAndTheRequestToFreeItsMemory) {
  Rig rig;
  const auto scratch = rig.allocate(4);
  const auto result = rig.allocate(4);
  const auto kernel = rig.kernel("kernel void k(global uint* value) { *value += 1; }");
  define(rig, in_turn({Step::fill(scratch, 4, bytes_of(Words{6})), Step::launch(kernel, {scratch}, {1}),
                       Step::copy(result, scratch, 4)}));
  v1::Command command;
  command.mutable_release_program()->set_program(kernel);
  rig.send(command);
  const auto replayed = rig.submit(replay());
  command.mutable_release_graph()->set_graph(1);
  rig.send(command);
  rig.submit(Step::release(scratch));
  EXPECT_EQ(rig.wait(replayed).message(), "");
  EXPECT_EQ(rig.read(result, 4), bytes_of(Words{7}));
}

TEST(RecordedGraphs, EachReplaySeesTheAllocationsOfItsOwnTime) {
  Rig rig;
  const auto data = rig.allocate(4);
  define(rig, in_turn({loop(data, 4), Step::fill(data, 8, "x")}));
  const auto zero = [&] { rig.then(Step::fill(data, 4, bytes_of(Words{0}))); };
  zero();
  EXPECT_THAT(rig.wait(rig.then(replay())).message(),
              HasSubstr("node 2, step 2 of its graph: the fill covers 8 bytes"));
  rig.wait(rig.then(Step::release(data)));
  EXPECT_THAT(rig.wait(rig.then(replay())).message(), HasSubstr("step 1 of its graph: an access at"));
  rig.allocate_at(data, 8);
  zero();
  rig.then(replay());
  EXPECT_EQ(rig.read(data, 8), "xxxxxxxx");
}

TEST(RecordedGraphs, MalformedOnesEndTheJobWithTheReason) {
  const auto deepest = [](Rig& rig) {
    v1::Graph graph;
    for (std::size_t depth = 0; depth <= wire::max_graph_nesting; ++depth) {
      graph = in_turn({loop(0, 4, graph)});
    }
    define(rig, graph);
  };
  const auto markers = [](std::size_t count) { return in_turn(std::vector(count, Step::marker())); };
  const std::vector<std::pair<const char*, std::function<void(Rig&)>>> cases{
      {"there is no graph 1", [](Rig& rig) { rig.submit(replay()); }},
      {"has no slot 1", [](Rig& rig) { define(rig, {}), rig.submit(replay(1)); }},
      {"is in no graph", [](Rig& rig) { rig.submit(loop(0, 4)); }},
      {"is in no graph", [](Rig& rig) { rig.submit(sized(1, {1})); }},
      {"not an earlier one", [](Rig& rig) { define(rig, in_turn({Step::marker().after(1)})); }},
      {"cannot hold", [](Rig& rig) { define(rig, in_turn({Step::gate()})); }},
      {"cannot hold", [](Rig& rig) { define(rig, in_turn({Step::copy(0, 4096, 1)})); }},
      {"cannot hold", [](Rig& rig) { define(rig, in_turn({replay()})); }},
      {"kernel 5, which is not defined", [](Rig& rig) { define(rig, in_turn({Step::launch(5, {}, {1})})); }},
      {"one value for each", [](Rig& rig) { define(rig, in_turn({sized(rig.kernel(""), {1, 1})})); }},
      {"a value has 16 bytes", [](Rig& rig) { define(rig, in_turn({loop(0, 16)})); }},
      {"more than 8 deep", deepest},
      {"the 65536 nodes allowed", [&](Rig& rig) { define(rig, markers(wire::max_graph_nodes + 1)); }},
      {"the 1024 nodes allowed", [&](Rig& rig) { define(rig, markers(wire::max_streamed_nodes + 1), {4}); }},
      {"the 16 slots allowed", [](Rig& rig) { define(rig, {}, std::vector<std::uint64_t>(wire::max_slots + 1, 4)); }},
      {"differ in the number or the sizes", [](Rig& rig) { define(rig, {}, {4, 8}); }},
      {"defined twice", [](Rig& rig) { define(rig, {}, {4}), define(rig, {}); }},
  };
  for (const auto& [reason, provoke] : cases) {
    Rig rig;
    provoke(rig);
    EXPECT_THAT(rig.last_words(), HasSubstr(reason));
  }
}

}  // namespace
}  // namespace tandem::daemon
