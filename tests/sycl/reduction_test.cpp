#include <numeric>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

using Integers = std::vector<int>;
const sycl::property_list overwrite{sycl::property::reduction::initialize_to_identity()};

TEST_P(OnDevice, SeveralReductionsCoverRangesOfAnySize) {
  for (const size_t count : {0, 1, 63, 65, 4097, 70'001, 1'300'003}) {
    const Integers input = random_integers(count + 1, -1000, 1000);
    const int* const values = upload(input);
    auto* const sum = upload<std::int64_t>({7});
    int* const least = upload<int>({-5000});
    bool* const all_small = reinterpret_cast<bool*>(upload<char>({1}));
    queue.parallel_for(
        count, sycl::reduction(sum, sycl::plus<>()), sycl::reduction(least, sycl::minimum<int>(), overwrite),
        sycl::reduction(all_small, sycl::logical_and<>()), [=](sycl::id<1> i, auto& total, auto& minimum, auto& all) {
          total += values[i];
          minimum.combine(values[i]);
          all.combine(values[i] < 1000);
        });
    const auto last = input.end() - 1;
    EXPECT_EQ(download(sum, 1)[0], std::accumulate(input.begin(), last, std::int64_t{7})) << count;
    EXPECT_EQ(download(least, 1)[0], count == 0 ? INT32_MAX : *std::min_element(input.begin(), last)) << count;
    EXPECT_EQ(download(reinterpret_cast<char*>(all_small), 1)[0], std::find(input.begin(), last, 1000) == last)
        << count;
  }
}

TEST_P(OnDevice, ReductionsVisitEveryIndexOfTwoAndThreeDimensions) {
  for (const sycl::range<3> extent :
       {sycl::range(1, 1, 1), sycl::range(50, 41, 3), sycl::range(3, 47, 201), sycl::range(2, 0, 5)}) {
    auto* const sums = zeros<std::uint64_t>(2);
    const auto add_squares = [](auto item, auto& sum) {
      sum += (item.get_linear_id() + 1) * (item.get_linear_id() + 1);
    };
    queue.parallel_for(extent, sycl::reduction(sums, sycl::plus<>()), add_squares);
    queue.parallel_for(sycl::range(extent[0] * extent[1], extent[2]), sycl::reduction(sums + 1, sycl::plus<>()),
                       add_squares);
    const std::uint64_t n = extent.size();
    EXPECT_EQ(download(sums, 2), std::vector(2, n * (n + 1) * (2 * n + 1) / 6));
  }
}

TEST_P(OnDevice, NdRangeReductionsLeaveLocalAccessorsAlone) {
  int sum = 1;
  float most = 1e9F;
  {
    sycl::buffer sum_buffer(&sum, sycl::range(1));
    sycl::buffer most_buffer(&most, sycl::range(1));
    unordered.submit([&](sycl::handler& group) {
      const sycl::local_accessor<int> local(15, group);
      group.parallel_for(sycl::nd_range<2>({30, 45}, {3, 5}), sycl::reduction(sum_buffer, group, sycl::plus<int>()),
                         sycl::reduction(most_buffer, group, sycl::maximum<>(), overwrite),
                         [=](sycl::nd_item<2> item, auto& total, auto& maximum) {
                           local[item.get_local_linear_id()] = item.get_global_linear_id();
                           sycl::group_barrier(item.get_group());
                           if (item.get_global_id(1) == 44) {
                             return;
                           }
                           total += local[item.get_local_linear_id()];
                           maximum.combine(-1.0F - local[14 - item.get_local_linear_id()]);
                         });
    });
  }
  EXPECT_EQ(sum, 1 + 1349 * 1350 / 2 - (45 * 29 * 30 / 2 + 44 * 30));
  EXPECT_EQ(most, -1);
}

struct Best {
  int value;
  size_t position;
};

TEST_P(OnDevice, ReductionsTakeAnyOperatorWithOrWithoutAnIdentity) {
  const Integers input = random_integers(9001, 0, 2000);
  const int* const values = upload(input);
  const auto better = [](const Best& a, const Best& b) {
    return a.value > b.value || (a.value == b.value && a.position < b.position) ? a : b;
  };
  Best* const best = upload<Best>({{-1, 0}, {-1, 0}, {-7, 7}});
  queue.parallel_for(input.size(), sycl::reduction(best, Best{INT32_MIN, 0}, better), sycl::reduction(best + 1, better),
                     sycl::reduction(best + 2, better), [=](size_t i, auto& with, auto& without, auto& /*untouched*/) {
                       with.combine({values[i], i});
                       if (i % 1000 == 999) {
                         without.combine({values[i], i});
                       }
                     });
  const auto result = download(best, 3);
  EXPECT_EQ(result[0].position, static_cast<size_t>(std::ranges::max_element(input) - input.begin()));
  EXPECT_EQ(result[1].value, std::ranges::max(tabulate(9, [&](size_t i) { return input[i * 1000 + 999]; })));
  EXPECT_EQ(result[2].value, -7);
  EXPECT_EQ(thrown_by([&] { sycl::reduction(best, better, overwrite); }), sycl::errc::invalid);
}

TEST_P(OnDevice, ASpanReducesEachOfItsElements) {
  constexpr size_t bins = 11;
  const Integers input = random_integers(20'000, 0, bins - 1);
  const int* const values = upload(input);
  int* const histogram = upload(Integers(bins, 100));
  queue.parallel_for(input.size(), sycl::reduction(sycl::span<int, bins>(histogram, bins), sycl::plus<>()),
                     [=](size_t i, auto& counts) { counts[values[i]]++; });
  EXPECT_EQ(download(histogram, bins),
            tabulate(bins, [&](int bin) -> int { return 100 + std::ranges::count(input, bin); }));
}

// Sums only, so that the bits cannot depend on whether a device fuses multiply-adds.
TEST_P(OnDevice, FloatSumsHaveTheSameBitsInEveryRunAndOnEveryDevice) {
  constexpr size_t runs = 12;
  const Integers input = random_integers(500'009, -1'000'000, 2'000'000);
  const auto terms = tabulate(input.size(), [&](size_t i) { return static_cast<float>(input[i]) / 977; });
  const float* const values = upload(terms);
  auto* const sums = sycl::malloc_shared<float>(runs, queue);
  sycl::queue reference(sycl::cpu_selector_v, rethrow_first);
  for (size_t run = 0; run < runs; ++run) {
    (run == 0 ? reference : unordered)
        .parallel_for(terms.size(), sycl::reduction(sums + run, sycl::plus<>(), overwrite),
                      [=](size_t i, auto& sum) { sum += values[i]; });
  }
  reference.wait_and_throw();
  unordered.wait_and_throw();
  const std::vector results(sums, sums + runs);
  EXPECT_EQ(results, std::vector(runs, results[0]));
  const double exact = std::accumulate(terms.begin(), terms.end(), 0.0);
  EXPECT_NEAR(results[0], exact, 1e-6 * exact);
  sycl::free(sums, queue);
}

}  // namespace
}  // namespace tandem::test
