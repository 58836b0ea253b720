#include <sycl/ext/tandem/pipe.hpp>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

using sycl::ext::tandem::pipe;
using sycl::ext::tandem::pipe_reader;
using sycl::ext::tandem::pipe_writer;

struct Hit {
  double square;
  char tag;
  int index;
};

TEST_P(OnDevice, APipeCarriesAVaryingNumberOfItemsAndKnowsItsLevel) {
  constexpr int count = 30'000;
  const pipe<Hit> hits(count / 3 + 5);
  auto* const level = zeros<std::uint32_t>(2);
  auto* const squares = zeros<double>(count);
  for (int round = 0; round < 3; ++round) {
    unordered.submit([&](sycl::handler& group) {
      const pipe_writer out(hits, group);
      group.parallel_for(count, [=](size_t i) {
        if (i % 3 == 0) {
          out.write({static_cast<double>(i * i), 'x', static_cast<int>(i)});
        }
      });
    });
    unordered.submit([&](sycl::handler& group) { hits.measure(group, level, level + 1); });
    unordered.submit([&](sycl::handler& group) {
      const pipe_reader in(hits, group);
      group.parallel_for(count, [=](size_t /*item*/) {
        if (Hit hit{}; in.read(hit) && hit.tag == 'x') {
          squares[hit.index] += hit.square;
        }
      });
    });
  }
  unordered.wait_and_throw();
  EXPECT_EQ(download(level, 2), (std::vector<std::uint32_t>{count / 3, 5}));
  EXPECT_EQ(download(squares, count),
            tabulate(count, [](size_t i) { return static_cast<double>(i % 3 == 0 ? 3 * i * i : 0); }));
}

TEST_P(OnDevice, AGroupsReservationIsAllOrNothing) {
  const pipe<int> numbers(40);
  queue.submit([&](sycl::handler& group) {
    const pipe_writer out(numbers, group);
    group.parallel_for(sycl::nd_range<1>(64, 16), [=](sycl::nd_item<1> item) {
      if (const auto run = out.reserve(item.get_group(), 16)) {
        run[item.get_local_id(0)] = static_cast<int>(item.get_local_id(0));
      }
    });
  });
  int* const seen = zeros<int>(33);
  queue.submit([&](sycl::handler& group) {
    const pipe_reader in(numbers, group);
    group.single_task([=] {
      seen[32] = in.reserve(33) ? -1 : static_cast<int>(in.size());
      const auto all = in.reserve(32);
      for (std::uint32_t i = 0; all && i < 32; ++i) {
        seen[i] = all[i];
      }
    });
  });
  EXPECT_EQ(download(seen, 33), tabulate(33, [](size_t i) { return static_cast<int>(i < 32 ? i % 16 : 32); }));
}

TEST_P(OnDevice, APipeRefusesNoCapacityAndBothEndsAtOnce) {
  EXPECT_EQ(thrown_by([] { pipe<int>(0); }), sycl::errc::invalid);
  const pipe<int> numbers(1);
  const auto take_both = [&](sycl::handler& group) {
    const pipe_writer out(numbers, group);
    const pipe_reader in(numbers, group);
  };
  EXPECT_EQ(thrown_by([&] { queue.submit(take_both); }), sycl::errc::invalid);
}

}  // namespace
}  // namespace tandem::test
