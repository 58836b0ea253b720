// Types that hold a long double, for which clang's device target has a layout of its own.
#include <chrono>
#include <cmath>
#include <complex>
#include <cstddef>
#include <limits>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

template <typename Wide>
struct Around {
  char before;
  Wide wide;
  int after;
};

class WideTypes : public OnDevice {
 protected:
  template <typename Wide>
  void expect_the_hosts_layout() {
    using Record = Around<Wide>;
    const auto shape = [](size_t) { return std::pair(sizeof(Record), alignof(Record)); };
    EXPECT_EQ(compute(1, shape)[0], shape(0));

    auto records = tabulate(40, [](size_t i) { return Record{'c', {}, static_cast<int>(i) + 7}; });
    const Record captured = records[3];
    const Record* const in_usm = upload(records);
    {
      sycl::buffer buffer(records);
      queue.submit([&](sycl::handler& group) {
        const sycl::accessor access(buffer, group);
        group.parallel_for(records.size(), [=](size_t i) {
          Record copy = in_usm[i];
          copy.after += 100 * access[i].after + 10'000 * captured.after;
          access[i] = copy;
        });
      });
    }
    for (size_t i = 0; i < records.size(); ++i) {
      ASSERT_EQ(records[i].after, 100'000 + 101 * (i + 7));
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Every, WideTypes, testing::Range<size_t>(0, sycl::device::get_devices().size()));

TEST_P(WideTypes, StructsHaveTheHostsLayout) {
  expect_the_hosts_layout<long double>();
  expect_the_hosts_layout<_Complex long double>();
  expect_the_hosts_layout<std::max_align_t>();
}

TEST_P(WideTypes, LongDoubleConstantsAreStoredWhole) {
  const auto made = compute(3, [](size_t i) { return Around<long double>{'c', -1 / 3.0L, static_cast<int>(i)}; });
  EXPECT_EQ(made[2].wide, -1 / 3.0L);
  EXPECT_EQ(made[2].after, 2);

  static constexpr std::array<Around<long double>, 2> table{{{'a', 0.1L, 1}, {'b', -1e4000L, 2}}};
  const auto copied = compute(2, [](size_t i) { return table[i]; });
  EXPECT_EQ(copied[0].wide, 0.1L);
  EXPECT_EQ(copied[1].wide, -1e4000L);
}

TEST_P(WideTypes, LongDoubleConstantsFoldAsOnTheHost) {
  const auto numbers = [](size_t i) {
    using namespace std::literals;
    using Limits = std::numeric_limits<long double>;
    long double variable = 1;
    variable += Limits::epsilon();
    const auto x = static_cast<double>(i);
    return std::array{static_cast<double>(variable - 1),
                      static_cast<double>(Limits::digits),
                      static_cast<double>(std::acos(-1.0L)),
                      static_cast<double>(std::max(2.5L, std::pow(2.0L, 0.5L))),
                      static_cast<double>(i > 1 ? 0.1L : 0.2L),
                      static_cast<double>(x * 0.5L),
                      x < 1.5L ? 1.0 : 0.0,
                      std::chrono::duration<double>(1.5ms).count(),
                      (2.5i).imag()};
  };
  EXPECT_EQ(compute(4, numbers), tabulate(4, numbers));
}

TEST_P(WideTypes, TheStandardDistributionsWorkAlthoughTheyUseLongDouble) {
  const auto draw = [](size_t i) {
    std::minstd_rand engine(i + 1);
    return std::uniform_real_distribution<double>()(engine);
  };
  const std::vector<double> drawn = compute(8, draw);
  for (size_t i = 0; i < drawn.size(); ++i) {
    EXPECT_DOUBLE_EQ(drawn[i], draw(i));
  }
}

}  // namespace
}  // namespace tandem::test
