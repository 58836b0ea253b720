// Random graphs, replayed or streamed, against running their commands one by one on the host.
#include <span>

#include "tests/sycl/graph_fixture.hpp"

namespace tandem::test {
namespace {

/// The first arrays last; the others are the graph's temporaries, which it fills from array 0 before all else.
constexpr size_t lasting = 3;
constexpr size_t arrays = 6;
using Pointers = std::array<Word*, arrays>;

struct Operation {
  enum class Kind : std::uint8_t { mix, copy, fill, sum, host_round_trip, subgraph, loop, branch };

  Kind kind;
  size_t to;
  size_t from;
  size_t first;
  size_t count;
  Word value;
  size_t device;
  std::vector<Operation> body = {};
};
using Operations = std::vector<Operation>;
using enum Operation::Kind;

class Generator {
 public:
  Generator(unsigned seed, size_t words) : engine_(seed), words_(words) {}

  Operations operations(int nesting, bool with_host) {
    Operations list(1 + below(nesting == 0 ? 14 : 4));
    for (Operation& each : list) {
      each = operation(nesting, with_host);
    }
    return list;
  }

 private:
  size_t below(size_t limit) { return engine_() % limit; }

  Operation operation(int nesting, bool with_host) {
    Operation made{below(2) == 0 ? mix : static_cast<Operation::Kind>(below(nesting < 2 ? 8 : 5)),
                   below(arrays),
                   0,
                   below(2) == 0 ? 0 : below(words_),
                   0,
                   static_cast<Word>(engine_()),
                   below(8)};
    made.kind = made.kind == host_round_trip && !with_host ? mix : made.kind;
    made.from = made.kind == mix ? below(arrays) : (made.to + 1 + below(arrays - 1)) % arrays;
    made.count = below(2) == 0 ? words_ - made.first : 1 + below(words_ - made.first);
    if (made.kind >= subgraph) {
      made.body = operations(nesting + 1, with_host && made.kind == subgraph);
    }
    return made;
  }

  std::mt19937 engine_;
  size_t words_;
};

void run_on_host(const Operations& operations, std::vector<Words>& memory) {
  for (const Operation& each : operations) {
    const auto to = std::span(memory[each.to]).subspan(each.first, each.count);
    const auto from = std::span(memory[each.from]).subspan(each.first, each.count);
    if (each.kind == mix) {
      std::ranges::transform(from, to.begin(), [&](Word word) { return word * 3 + each.value; });
    } else if (each.kind == copy || each.kind == host_round_trip) {
      std::ranges::copy(from, to.begin());
      to[0] += each.kind == copy ? 0 : each.value;
    } else if (each.kind == fill) {
      std::ranges::fill(to, each.value);
    } else if (each.kind == Operation::Kind::sum) {
      to[0] = std::reduce(from.begin(), from.end());
    } else {
      const Word rounds = each.kind == subgraph ? 1 : each.kind == loop ? each.value % 3 : from[0] % 2;
      for (Word round = 0; round < rounds; ++round) {
        run_on_host(each.body, memory);
      }
    }
  }
}

/// Adds only the edges that the operations' arrays call for.
class Builder {
 public:
  Builder(const sycl::queue& queue, Graph graph, Graph outermost, const Pointers& pointers)
      : queue_(queue), graph_(std::move(graph)), outermost_(std::move(outermost)), pointers_(pointers) {}

  Graph build(const Operations& operations) {
    for (const Operation& each : operations) {
      const size_t before = graph_.get_nodes().size();
      const experimental::node last = add(each);
      for (const auto& [earlier, node] : added_) {
        if (conflict(*earlier, each)) {
          graph_.make_edge(node, graph_.get_nodes()[before]);
        }
      }
      added_.emplace_back(&each, last);
    }
    return graph_;
  }

 private:
  static bool conflict(const Operation& a, const Operation& b) {
    const bool overlap = a.first < b.first + b.count && b.first < a.first + a.count;
    return a.kind >= subgraph || b.kind >= subgraph || (overlap && (a.to == b.to || a.to == b.from || a.from == b.to));
  }

  template <typename... Groups>
  experimental::node in_turn(const Groups&... groups) {
    std::optional<experimental::node> last;
    ((last = last ? graph_.add(groups, depends_on(*last)) : graph_.add(groups)), ...);
    return *last;
  }

  experimental::node add(const Operation& each) {
    Word* const to = pointers_[each.to] + each.first;
    const Word* const from = pointers_[each.from] + each.first;
    const auto copying = [&](const Word* source, Word* destination) {
      return [=, &each](sycl::handler& group) { group.copy(source, destination, each.count); };
    };
    if (each.kind >= subgraph) {
      return add_nested(each, from);
    }
    if (each.kind == host_round_trip) {
      const auto staging = std::make_shared<Words>(each.count);
      return in_turn(
          copying(from, staging->data()),
          [&](sycl::handler& group) {
            group.host_task([staging, addend = each.value] { staging->front() += addend; });
          },
          copying(staging->data(), to));
    }
    return graph_.add([&](sycl::handler& group) {
      const std::vector devices = sycl::device::get_devices();
      extension::run_on(group, devices[each.device < devices.size() ? each.device : 0]);
      if (each.kind == mix) {
        test::mix(each.count, to, from, 3, each.value)(group);
      } else if (each.kind == copy) {
        copying(from, to)(group);
      } else if (each.kind == fill) {
        group.fill(to, each.value, each.count);
      } else {
        test::sum(each.count, to, from)(group);
      }
    });
  }

  experimental::node add_nested(const Operation& each, const Word* from) {
    Graph body = Builder(queue_, Graph(queue_), outermost_, pointers_).build(each.body);
    if (each.kind == subgraph) {
      return graph_.add([&](sycl::handler& group) { group.ext_oneapi_graph(body.finalize()); });
    }
    Word* const condition = extension::temporary<Word>(outermost_, 1);
    if (each.kind == branch) {
      return in_turn(test::mix(1, condition, from, 1U << 31U, 0),
                     [&](sycl::handler& group) { extension::run_if(group, condition, body); });
    }
    body.add(count_down(condition));
    return in_turn([&](sycl::handler& group) { group.fill(condition, each.value % 3, 1); }, run_while(condition, body));
  }

  sycl::queue queue_;
  Graph graph_;
  Graph outermost_;
  Pointers pointers_;
  std::vector<std::pair<const Operation*, experimental::node>> added_;
};

class RandomRecordings : public OnDevice {
 protected:
  /// Some are large enough to be chained and to travel in chunks.
  static size_t words_for(unsigned seed) { return seed % 8 == 0 ? 80'000 : 50; }

  /// Makes the operations, the graph and its memory. The temporaries from `first_filled` on start as array 0.
  void prepare(unsigned seed, bool with_host, size_t first_filled) {
    const size_t words = words_for(seed);
    operations.clear();
    for (size_t array = first_filled; array < arrays; ++array) {
      operations.push_back({mix, array, 0, 0, words, static_cast<Word>(array), 0});
    }
    std::ranges::move(Generator(seed, words).operations(0, with_host), std::back_inserter(operations));
    graph = Graph(queue);
    model.assign(arrays, tabulate(words, [](Word i) { return i * i; }));
    for (size_t array = 0; array < arrays; ++array) {
      pointers[array] = array < lasting ? upload(model[array]) : extension::temporary<Word>(graph, words);
    }
    Builder(queue, graph, graph, pointers).build(operations);
  }

  void expect_lasting_arrays_to_match() {
    unordered.wait_and_throw();
    for (size_t array = 0; array < lasting; ++array) {
      EXPECT_TRUE(download(pointers[array], model[array].size()) == model[array]) << "array " << array;
    }
  }

  Operations operations;
  Graph graph{queue};
  Pointers pointers{};
  std::vector<Words> model;
};

INSTANTIATE_TEST_SUITE_P(Default, RandomRecordings, testing::Values(0));

unsigned seeds() {
  const char* const wanted = std::getenv("TANDEM_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return wanted != nullptr ? std::stoul(wanted) : 48;
}

TEST_P(RandomRecordings, ReplaysMatchOneByOne) {
  for (unsigned seed = 1; seed <= seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    prepare(seed, seed % 3 == 0, lasting);
    const auto executable = graph.finalize();
    for (int replay = 0; replay < 4; ++replay) {
      unordered.ext_oneapi_graph(executable);
      run_on_host(operations, model);
    }
    expect_lasting_arrays_to_match();
  }
}

TEST_P(RandomRecordings, OverlappingFramesMatchOneByOne) {
  constexpr size_t frames = 7;
  for (unsigned seed = 1; seed <= seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const size_t words = words_for(seed);
    prepare(seed, false, lasting + 1);
    const auto sources = tabulate(frames, [&](Word frame) { return Words(words, frame * seed); });
    std::vector results(frames, Words(words));
    std::vector<Words> expected;
    {
      extension::frame_stream stream(unordered, graph, {{pointers[lasting], words}}, {{pointers.back(), words}},
                                     1 + seed % 4);
      for (size_t frame = 0; frame < frames; ++frame) {
        stream.push({sources[frame].data()}, {results[frame].data()});
      }
    }
    for (const Words& source : sources) {
      model[lasting] = source;
      run_on_host(operations, model);
      expected.push_back(model.back());
    }
    EXPECT_TRUE(results == expected);
    expect_lasting_arrays_to_match();
  }
}

}  // namespace
}  // namespace tandem::test
