// Streams of frames.
#include "tests/sycl/graph_fixture.hpp"

namespace tandem::test {
namespace {

using extension::frame_stream;
using testing::Each;

bool is_complete(const sycl::event& event) {
  return event.get_info<sycl::info::event::command_execution_status>() == sycl::info::event_command_status::complete;
}

/// A graph that gives 2x + 1 for each word of a frame.
struct Doubling {
  Doubling(const sycl::queue& queue, size_t words)
      : count(words),
        graph(queue),
        in(extension::temporary<Word>(graph, count)),
        out(extension::temporary<Word>(graph, count)) {
    graph.add(mix(count, out, in, 2, 1));
  }
  [[nodiscard]] frame_stream stream(const sycl::queue& queue, size_t depth) const {
    return {queue, graph, {{in, count}}, {{out, count}}, depth};
  }

  size_t count;
  Graph graph;
  Word* in;
  Word* out;
};

TEST_P(GraphsOnDevice, FramesPassThroughStagesOnSeveralDevices) {
  constexpr size_t count = 50'000;
  constexpr Word frames = 12;
  Graph graph(queue);
  Word* const in = extension::temporary<Word>(graph, count);
  Word* stage = in;
  const std::vector members = device.is_accelerator() ? sycl::device::get_devices() : std::vector{device};
  for (const sycl::device& member : members) {
    Word* const next = extension::temporary<Word>(graph, count);
    graph.add(
        [&](sycl::handler& group) {
          extension::run_on(group, member);
          mix(count, next, stage, 2, 0)(group);
        },
        depends_on_all_leaves());
    stage = next;
  }
  Word* const total = extension::temporary<Word>(graph, 2) + 1;
  graph.add(sum(count, total, stage), depends_on_all_leaves());

  const auto sources = tabulate(frames, [](Word frame) { return Words(count, frame); });
  std::vector results(frames, Words(count));
  Words totals(frames);
  frame_stream stream(queue, graph, {{in, count}}, {{stage, count}, {total, 1}}, 3);
  for (Word frame = 0; frame < frames; ++frame) {
    stream.push({sources[frame].data()}, {results[frame].data(), &totals[frame]});
    EXPECT_LE(stream.in_flight(), 3);
  }
  stream.wait();
  for (Word frame = 0; frame < frames; ++frame) {
    EXPECT_EQ(results[frame], Words(count, frame << members.size()));
    EXPECT_EQ(totals[frame], count * frame << members.size());
  }
}

TEST_P(Graphs, AFullStreamPushesBackAndItsFramesEndInOrder) {
  const Words source{3};
  Words results(4);
  Word* const signal = zeros<Word>(1);
  frame_stream stream = Doubling(unordered, 1).stream(unordered, 3);
  Hold hold(unordered);
  const sycl::event first = stream.push({source.data()}, {results.data()}, hold.event);
  const sycl::event second = stream.push({source.data()}, {&results[1]});
  ASSERT_TRUE(stream.try_push({source.data()}, {signal}));
  EXPECT_FALSE(stream.try_push({source.data()}, {&results[3]}));

  // The later frames pass the one that is held up, but are not handed back before it.
  while (value_at(signal) != 7) {
  }
  EXPECT_FALSE(is_complete(second));
  EXPECT_EQ(stream.in_flight(), stream.depth());
  hold.open();
  stream.push({source.data()}, {&results[3]});
  EXPECT_TRUE(is_complete(first));
  stream.wait();
  EXPECT_EQ(results, (Words{7, 7, 0, 7}));
}

TEST_P(Graphs, FramesKeepTheirPlaceInAQueueThatIsInOrder) {
  Word* const source = zeros<Word>(1);
  Word* const results = zeros<Word>(8);
  frame_stream stream = Doubling(queue, 1).stream(queue, 4);
  for (Word frame = 0; frame < 8; frame += 2) {
    queue.fill(source, frame, 1);
    stream.push({source}, {results + frame});
    stream.push({source}, {results + frame + 1});
  }
  EXPECT_EQ(download(results, 8), (Words{1, 1, 5, 5, 9, 9, 13, 13}));
}

TEST_P(GraphsOnDevice, FramesThatShareABufferKeepTheirPlaceAmongItsOtherUsers) {
  sycl::buffer<Word> state{sycl::range(1)};
  const auto absorb = [&](Word* value) {
    return [&state, value](sycl::handler& group) {
      const sycl::accessor total(state, group);
      group.single_task([=] { *value = total[0] = total[0] * 10 + *value; });
    };
  };
  Graph graph(unordered, graph_property::assume_buffer_outlives_graph());
  Word* const digit = extension::temporary<Word>(graph, 1);
  graph.add(absorb(digit));
  const Words digits{1, 2, 3, 4};
  Words results(4);
  frame_stream stream(unordered, graph, {{digit, 1}}, {{digit, 1}});
  const auto push = [&](size_t frame) { return stream.push({&digits[frame]}, {&results[frame]}); };
  {
    const sycl::host_accessor held(state, sycl::write_only);
    push(0);
    push(1);
    held[0] = 9;
  }
  unordered.submit(absorb(upload<Word>({7})));
  push(2);
  push(3);
  EXPECT_EQ(sycl::host_accessor(state, sycl::read_only)[0], 912734);
  EXPECT_EQ(results, (Words{91, 912, 91273, 912734}));
}

TEST_P(Graphs, ANumberThatLooksLikeAnAddressIsNotMovedWithItsFrame) {
  Graph graph(queue);
  Word* const data = extension::temporary<Word>(graph, 2);
  const auto [low, high] = std::bit_cast<std::array<Word, 2>>(data);
  graph.add([&](sycl::handler& group) { group.fill(data, Word{0}, 2); });
  graph.add(mix(2, data, data, low, high), depends_on_all_leaves());
  graph.add(mix(2, data, data, low, high), depends_on_all_leaves());
  Words results(6);
  frame_stream stream(queue, graph, {}, {{data, 2}}, 3);
  for (size_t frame = 0; frame < 3; ++frame) {
    stream.push({}, {&results[2 * frame]});
  }
  stream.wait();
  EXPECT_THAT(results, Each(high * low + high));
}

TEST_P(GraphsOnDevice, PointersThatAreStoredOrPickedFromAnArrayMoveWithTheirFrame) {
  constexpr Word frames = 20;
  Graph graph(queue);
  Word* const data = extension::temporary<Word>(graph, 3);
  Word** const table = extension::temporary<Word*>(graph, 2);
  const std::array<Word*, 2> choices{data + 1, data + 2};
  graph.begin_recording(queue);
  queue.single_task([=] {
    table[0] = data;
    table[1] = choices[data[0] % 2];
  });
  queue.single_task([=] { *table[0] = *table[1]; });
  graph.end_recording();

  const auto sources = tabulate(frames, [](Word frame) { return Words{frame, 100 + frame, 200 + frame}; });
  Words results(frames);
  frame_stream stream(queue, graph, {{data, 3}}, {{data, 1}});
  for (Word frame = 0; frame < frames; ++frame) {
    stream.push({sources[frame].data()}, {&results[frame]});
  }
  stream.wait();
  EXPECT_EQ(results, tabulate(frames, [](Word frame) { return 100 * (1 + frame % 2) + frame; }));
}

TEST_P(Graphs, AFrameThatFailsSpoilsNoOther) {
  Graph graph(queue);
  Word* const size = extension::temporary<Word>(graph, 1);
  Word* const out = extension::temporary<Word>(graph, 2);
  graph.add([&](sycl::handler& group) {
    extension::size_from(group, size);
    mix(1, out, size, 10, 0)(group);
  });
  const Words sizes{1, 2, 1, 1, 1};
  std::vector results(sizes.size(), Words{5, 5});
  frame_stream stream(queue, graph, {{size, 1}}, {{out, 2}}, 2);
  for (size_t frame = 0; frame < sizes.size(); ++frame) {
    stream.push({&sizes[frame]}, {results[frame].data()});
  }
  EXPECT_REFUSED(queue.wait_and_throw(), "is 2", sycl::errc::nd_range);
  EXPECT_EQ(tabulate(sizes.size(), [&](size_t frame) { return results[frame][0]; }), (Words{10, 5, 10, 10, 10}));
}

TEST_P(Graphs, MistakenStreamsAndFramesAreRefused) {
  Doubling doubling(queue, 4);
  Words data(4);
  EXPECT_REFUSED(doubling.stream(queue, 0).wait(), "1 to 16 frames");
  EXPECT_REFUSED(doubling.stream(queue, 17).wait(), "1 to 16 frames");
  EXPECT_REFUSED(frame_stream(queue, doubling.graph, {{doubling.in, 5}}, {}), "one allocation that the graph owns");
  EXPECT_REFUSED(frame_stream(queue, doubling.graph, {}, {{zeros<Word>(1), 1}}), "one allocation that the graph owns");
  {
    frame_stream stream = doubling.stream(queue, 2);
    EXPECT_REFUSED(stream.push({data.data()}, {}), "1 inputs and 1 outputs");
    EXPECT_REFUSED(stream.push({data.data()}, {nullptr}), "null pointer");
    EXPECT_EQ(stream.in_flight(), 0);
  }
  doubling.graph.add([](sycl::handler& group) { group.host_task([] {}); });
  EXPECT_REFUSED(doubling.stream(queue, 2).wait(), "host tasks", sycl::errc::feature_not_supported);
  for (int node = 0; node < 1024; ++node) {
    doubling.graph.add();
  }
  EXPECT_REFUSED(doubling.stream(queue, 2).wait(), "at most 1024 nodes");
}

}  // namespace
}  // namespace tandem::test
