// What the tests of recorded graphs share. They keep to a few kernels, since each is compiled for every device.
#pragma once

#include <gmock/gmock.h>

#include <future>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {

namespace experimental = sycl::ext::oneapi::experimental;
namespace extension = sycl::ext::tandem;
namespace graph_property = experimental::property::graph;
using experimental::property::node::depends_on;
using experimental::property::node::depends_on_all_leaves;
using Graph = experimental::command_graph<>;
using Word = std::uint32_t;
using Words = std::vector<Word>;

/// Steps that do not commute, so that any wrong order shows.
struct Mix {
  void operator()(sycl::id<1> i) const { to[i] = from[i] * factor + addend; }

  Word* to;
  const Word* from;
  Word factor;
  Word addend;
};

inline auto mix(size_t count, Word* to, const Word* from, Word factor, Word addend) {
  return [=](sycl::handler& group) { group.parallel_for(count, Mix{to, from, factor, addend}); };
}
inline auto add_to(Word* counter, Word addend) { return mix(1, counter, counter, 1, addend); }
inline auto count_down(Word* counter) { return add_to(counter, ~Word{0}); }

inline auto sum(size_t count, Word* total, const Word* values) {
  return [=](sycl::handler& group) {
    group.parallel_for(count,
                       sycl::reduction(total, sycl::plus<>(), sycl::property::reduction::initialize_to_identity()),
                       [=](size_t i, auto& partial) { partial += values[i]; });
  };
}

/// A graph of command groups that run one after another.
template <typename... Groups>
Graph sequence(const sycl::queue& queue, const Groups&... groups) {
  Graph graph(queue, graph_property::assume_buffer_outlives_graph());
  (graph.add(groups, depends_on_all_leaves()), ...);
  return graph;
}

inline auto run_while(const Word* condition, const Graph& body) {
  return [=](sycl::handler& group) { extension::run_while(group, condition, body); };
}

/// The message of the sycl::exception that `action` throws, which must have the code.
template <typename Action>
std::string refusal(const Action& action, sycl::errc code = sycl::errc::invalid) {
  try {
    action();
  } catch (const sycl::exception& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  return "nothing was thrown";
}

#define EXPECT_REFUSED(statement, reason, ...) \
  EXPECT_THAT(refusal([&] { statement; } __VA_OPT__(, ) __VA_ARGS__), testing::HasSubstr(reason))

/// Holds up the commands that depend on its event, until it is opened or destroyed.
class Hold {
 public:
  explicit Hold(sycl::queue& queue)
      : event(queue.submit([&](sycl::handler& group) {
          group.host_task([opened = opened_.get_future().share()] { opened.wait(); });
        })) {}
  void open() { opened_.set_value(); }

 private:
  std::promise<void> opened_;

 public:
  const sycl::event event;
};

class GraphsOnDevice : public OnDevice {
 protected:
  Word value_at(const Word* place) { return download(place, 1).front(); }
};

/// For what does not depend on the device.
class Graphs : public GraphsOnDevice {};

}  // namespace tandem::test
